//! Opens one input: its compression, its format and its request field.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use super::files::{format_by_name, is_stream, plain_extension};
use super::{InputFormat, Meter, ReadOptions, Record, Records, lines, parquet, transcript};
use crate::batch::error::{Context, Error};
use crate::batch::json::Object;
use crate::batch::request::Finder;
use crate::table::{self, FieldError, Table, Text};

/// How far into a file the request field is looked for before giving up.
const SEARCH_ROWS: usize = 10_000;
const SEARCH_BYTES: usize = 16 << 20;

pub(super) struct Source {
    pub records: Records,
    pub finder: Finder,
    pub parquet: Option<parquet::Stored>,
}

impl Source {
    pub fn open(path: &Path, options: &ReadOptions, meter: &Meter) -> Result<Self, Error> {
        let already_read = meter.get();
        let mut finder = Finder::new(options.field.as_deref());
        let (bytes, compressed) = decompressed(path, meter).reading(path)?;
        let (magic, bytes) = peek(bytes).reading(path)?;
        if magic == b"PAR1" || options.format == Some(InputFormat::Parquet) {
            let copy = (compressed || is_stream(path)).then_some(bytes);
            let stored = parquet::Stored::new(path, copy, &finder).reading(path)?;
            meter.set(already_read);
            let records = stored.records(meter.clone()).reading(path)?;
            let records = settle_field(path, records, &mut finder)?;
            return Ok(Self { records, finder, parquet: Some(stored) });
        }
        let mut text = table::decode(bytes, options.encoding);
        let records: Records = match text_format(path, &mut text, options).reading(path)? {
            InputFormat::Jsonl => settle_field(path, Box::new(lines::read(text)), &mut finder)?,
            InputFormat::Csv => {
                let table = Table::new(text, |name| finder.knows(name));
                let table = table.map_err(io::Error::other).reading(path)?;
                if !table.header().is_empty() {
                    finder.column(table.header()).map_err(|why| Error::Field(path.into(), why))?;
                }
                settle_field(path, Box::new(lines::of_table(table)), &mut finder)?
            }
            InputFormat::Lines => settle_field(path, Box::new(lines::plain(text)), &mut finder)?,
            InputFormat::Transcript => Box::new(transcript::prompts(lines::read(text))),
            InputFormat::Parquet => {
                return Err(refusal("this is not a Parquet file")).reading(path);
            }
        };
        Ok(Self { records, finder, parquet: None })
    }
}

/// The format of a file that holds text.
pub(super) fn format_of(path: &Path, options: &ReadOptions) -> io::Result<InputFormat> {
    let (bytes, _) = decompressed(path, &Meter::default())?;
    text_format(path, &mut table::decode(bytes, options.encoding), options)
}

fn text_format(path: &Path, text: &mut Text, options: &ReadOptions) -> io::Result<InputFormat> {
    if let Some(format) = options.format {
        return Ok(format);
    }
    let head = text.head()?;
    if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(refusal("this is a workbook or an archive; save it as CSV, or unpack it"));
    }
    let head = String::from_utf8_lossy(head);
    let lines = || head.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    let objects: Vec<Object> =
        lines().take(64).filter_map(|line| Object::parse(line).ok()).collect();
    let named = format_by_name(path);
    if named.is_none_or(|format| format == InputFormat::Jsonl) {
        if options.field.is_none() && objects.iter().any(transcript::is_entry) {
            return Ok(InputFormat::Transcript);
        }
        if !objects.is_empty() && objects.len() * 2 >= lines().take(64).count() {
            return Ok(InputFormat::Jsonl);
        }
        if lines().next().is_some_and(|line| matches!(line, "[" | "{") || line.starts_with("[{")) {
            return Err(refusal(
                "this is JSON, but not one object a line; convert it with `jq -c '.[]'` \
                 (an array) or `jq -c .`, or name its format with --from",
            ));
        }
    }
    let finder = Finder::new(options.field.as_deref());
    Ok(match named {
        Some(format) => format,
        None if plain_extension(path) == "json" || head.starts_with("{\"") => InputFormat::Jsonl,
        None if options.field.is_some() => InputFormat::Csv,
        None if Table::recognises(text, |name| finder.knows(name))? => InputFormat::Csv,
        None => InputFormat::Lines,
    })
}

fn refusal(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// Reads ahead to the first row with a request field, and fails if it is ambiguous or never comes.
fn settle_field(path: &Path, mut records: Records, finder: &mut Finder) -> Result<Records, Error> {
    let (mut ahead, mut bytes, mut failure) = (Vec::<Record>::new(), 0, None);
    while ahead.len() < SEARCH_ROWS && bytes < SEARCH_BYTES {
        let Some(record) = records.next().transpose().reading(path)? else { break };
        let object = Object::parse(&record.json).ok().filter(|object| !object.0.is_empty());
        let found = object.map(|object| finder.learn(&object));
        bytes += record.json.len();
        ahead.push(record);
        match found {
            Some(Ok(()) | Err(FieldError::Ambiguous(..))) => {
                failure = found.and_then(Result::err);
                break;
            }
            Some(Err(missing)) => failure = failure.or(Some(missing)),
            None => {}
        }
    }
    match failure {
        Some(why) => Err(Error::Field(path.into(), why)),
        None => Ok(Box::new(ahead.into_iter().map(Ok).chain(records))),
    }
}

/// The file's content, and whether it was compressed.
fn decompressed(path: &Path, meter: &Meter) -> io::Result<(Box<dyn Read>, bool)> {
    let file: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let (magic, file) = peek(Metered(file, meter.clone()))?;
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => (Box::new(flate2::bufread::MultiGzDecoder::new(file)), true),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            (Box::new(zstd::Decoder::with_buffer(file)?), true)
        }
        _ => (Box::new(file), false),
    })
}

/// The first four bytes, and a reader that still has them.
fn peek<R: Read>(mut reader: R) -> io::Result<(Vec<u8>, impl BufRead + use<R>)> {
    let mut magic = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut magic)?;
    Ok((magic.clone(), Cursor::new(magic).chain(BufReader::new(reader))))
}

struct Metered<R>(R, Meter);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        self.1.set(self.1.get() + read as u64);
        Ok(read)
    }
}
