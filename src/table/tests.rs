use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn read(bytes: &[u8], encoding: Option<&'static Encoding>) -> (Vec<String>, Vec<Row>) {
    let table = Table::new(decode(bytes, encoding), is_request_field).unwrap();
    (table.header().to_vec(), table.map(Result::unwrap).collect())
}

fn row(line: u64, cells: &[&str], fault: Option<Fault>) -> Row {
    Row { line, cells: cells.iter().map(|&cell| cell.into()).collect(), fault }
}

#[test]
fn every_way_of_saving_gives_the_same_cells() {
    let utf16 = "\u{feff}id\tquery\r\n1\ta, 表\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let utf16: Vec<u8> = utf16.collect();
    let cases: [(&[u8], u64); 11] = [
        ("id,query\n1,\"a, 表\"".as_bytes(), 2),
        ("\u{feff}id;query\r\n1;a, 表\r\n".as_bytes(), 2),
        ("id|query\r1|a, 表\r".as_bytes(), 2),
        ("sep=^\nid^query\n1^a, 表\n".as_bytes(), 3),
        ("id, query\n1, \"a, 表\"\n".as_bytes(), 2),
        ("id,query,,\n,,,\n\n1,\"a, 表\",,\n,,,\n".as_bytes(), 4),
        ("Log, by day\n\nid\tquery\n1\ta, 表\n".as_bytes(), 4),
        ("Query\nid;query\n1;a, 表\n".as_bytes(), 3),
        ("Exported;today\n;\nid;query\n1;a, 表\n".as_bytes(), 4),
        ("\n\n\"id\",\"query\"\n\"1\",\"a, 表\"\n".as_bytes(), 4),
        (&utf16, 2),
    ];
    for (bytes, line) in cases {
        let expected = (vec!["id".into(), "query".into()], vec![row(line, &["1", "a, 表"], None)]);
        assert_eq!(read(bytes, None), expected, "{}", String::from_utf8_lossy(bytes));
    }
}

#[test]
fn one_column_is_never_split() {
    let (_, rows) = read(b"query\na, b\nc; d\n\"e\nf\"\n", None);
    assert_eq!(rows, [row(2, &["a, b"], None), row(3, &["c; d"], None), row(4, &["e\nf"], None)]);
}

#[test]
fn a_data_row_is_not_taken_for_the_header() {
    assert_eq!(read(b"id,type,body\n1,message,hi\n2,note,ho\n", None).0, ["id", "type", "body"]);
}

#[test]
fn prose_with_commas_is_not_a_table() {
    let is_table =
        |text: &str| Table::recognises(&mut decode(text.as_bytes(), None), is_request_field);
    assert!(is_table("id,body\n1,hi there\n2,ho\n").unwrap());
    assert!(!is_table("hi, Ann\nhi, Bob\nbye, all\n").unwrap());
    assert!(!is_table("hello\ntext\nbye\n").unwrap());
}

#[test]
fn a_bad_row_costs_only_itself() {
    let (_, rows) = read(b"id,query\n1,\"open\n2,\"Hi\" I said\n3,a,b\n4\n5,\"ok\"\n", None);
    let expected = [
        row(2, &["1", "\"open"], Some(Fault::OpenQuote)),
        row(3, &["2", "\"Hi\" I said"], None),
        row(4, &["3", "a", "b"], Some(Fault::ExtraCells { cells: 3, columns: 2 })),
        row(5, &["4", ""], None),
        row(6, &["5", "ok"], None),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn an_overlong_row_is_passed_over() {
    let file = format!("id,query\n1,{}\n2,b\n", "a".repeat(MAX_ROW_BYTES + 9));
    let expected = [row(2, &["", ""], Some(Fault::TooLong)), row(3, &["2", "b"], None)];
    assert_eq!(read(file.as_bytes(), None).1, expected);
}

#[test]
fn text_in_another_encoding_is_reported_until_named() {
    let (bytes, ..) = encoding_rs::SHIFT_JIS.encode("query\n表を直して\n");
    assert_eq!(read(&bytes, None).1[0].fault, Some(Fault::Encoding("UTF-8")));
    assert_eq!(read(&bytes, encoding("euc-jp").ok()).1[0].fault, Some(Fault::Encoding("EUC-JP")));
    assert_eq!(read(&bytes, encoding("CP932").ok()).1, [row(2, &["表を直して"], None)]);
    let marked = "\u{feff}query\n表\n".as_bytes();
    assert_eq!(read(marked, encoding("shift_jis").ok()).1, [row(2, &["表"], None)]);
}

#[test]
fn the_request_field_is_found_or_the_columns_are_listed() {
    assert_eq!(request_field(&["id", " ＰＲＯＭＰＴ "], None), Ok(1));
    assert_eq!(request_field(&["Text", "text"], Some("text")), Ok(1));
    let message = request_field(&["id", "text", "Query"], None).unwrap_err().to_string();
    assert!(message.contains("text or Query") && message.contains("id, text, Query"), "{message}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn reads_back_what_the_csv_crate_writes(
        texts in prop::collection::vec("[a表,;|\t\"\r\n ]{0,8}", 1..20),
        separator in prop::sample::select(&b",;\t|"[..]),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["id", "query"]).unwrap();
        for text in &texts {
            writer.write_record(["1", text]).unwrap();
        }
        let (_, rows) = read(&writer.into_inner().unwrap(), None);
        prop_assert!(rows.iter().all(|row| row.fault.is_none()));
        prop_assert_eq!(rows.into_iter().map(|row| row.cells[1].clone()).collect::<Vec<_>>(), texts);
    }

    #[test]
    fn any_bytes_give_rows_in_order(
        bytes in prop::collection::vec(prop::sample::select(&b"a,;\"\r\n \xff"[..]), 0..60),
    ) {
        if let Ok(table) = Table::new(decode(&bytes[..], None), |name| name == "a") {
            let columns = table.header().len();
            let rows: Vec<Row> = table.map(Result::unwrap).collect();
            prop_assert!(rows.is_sorted_by(|a, b| a.line < b.line));
            prop_assert!(rows.iter().all(|row| row.cells.len() >= columns));
        }
    }
}
