//! Reads server-sent events. Both protocols repeat an event's name in its data, so only that is kept.

use std::io::{self, BufRead};

/// The data of the next event, or `None` at the end of the stream.
pub(super) fn next_data(stream: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut data: Option<Vec<u8>> = None;
    let mut line = Vec::new();
    loop {
        line.clear();
        if stream.read_until(b'\n', &mut line)? == 0 {
            return Ok(data);
        }
        let line = line.strip_suffix(b"\n").unwrap_or(&line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.is_empty() && data.is_some() {
            return Ok(data);
        }
        if let Some(value) = line.strip_prefix(b"data:") {
            let value = value.strip_prefix(b" ").unwrap_or(value);
            match &mut data {
                Some(data) => data.extend(b"\n".iter().chain(value)),
                None => data = Some(value.to_vec()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn events_survive_any_framing(
            events in prop::collection::vec("[a-z:日本 \n]{0,12}", 0..5),
            end in "\r?\n",
            chunk in 1..9_usize,
        ) {
            let mut wire = String::new();
            for event in &events {
                wire += &format!(": comment{end}{end}event: x{end}");
                wire.extend(event.split('\n').map(|line| format!("data: {line}{end}")));
                wire += &end;
            }
            let mut stream = BufReader::with_capacity(chunk, wire.as_bytes());
            let read = std::iter::from_fn(|| next_data(&mut stream).unwrap());
            let read: Vec<_> = read.map(|data| String::from_utf8(data).unwrap()).collect();
            prop_assert_eq!(read, events);
        }
    }
}
