//! What is written, and reading it back.

use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, Decimal128Array, Float32Array, RecordBatch, StringArray,
    TimestampMicrosecondArray, UInt64Array,
};
use arrow_schema::DataType;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::json;
use skillroute::batch::{ClassifiedRow, Error, ReadOptions, read_classified};

use super::{assert_says, classify, column, rows};
use crate::support::Sandbox;

fn read_back(sandbox: &Sandbox, name: &str) -> Result<Vec<ClassifiedRow>, Error> {
    read_classified(&[sandbox.path(name)], &ReadOptions::default())?.collect()
}

fn parquet(sandbox: &Sandbox, name: &str) -> RecordBatch {
    let file = File::open(sandbox.path(name)).unwrap();
    ParquetRecordBatchReader::try_new(file, 100).unwrap().next().unwrap().unwrap()
}

#[test]
fn fields_keep_their_spelling() {
    let sandbox = Sandbox::new();
    let own = r#"{"id": 123456789012345678901234, "n":1.50,"e":1E3,"o":{"a":[]},"query":"\u0061""#;
    sandbox.write("log.jsonl", format!("{own}}}\n"));
    assert!(sandbox.stdout(&classify(&["log.jsonl"])).starts_with(&format!("{own},\"route\":{{")));

    for name in ["out.csv", "out.parquet"] {
        sandbox.stdout(&classify(&["log.jsonl", "-o", name]));
        let row = &rows(&sandbox, &[name])[0];
        let kept = json!([row["id"], row["n"], row["e"], row["o"]]);
        assert_eq!(kept, json!(["123456789012345678901234", "1.50", "1E3", "{\"a\":[]}"]));
    }
}

#[test]
fn no_field_is_lost_to_a_clash_of_names() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "id,id,route,route_skill,query\n007,2,/api,mine,/regex\n");
    let row = &rows(&sandbox, &["log.csv"])[0];
    let values = json!([row["id"], row["id_2"], row["input_route"], row["route"]["skill"]]);
    assert_eq!(values, json!(["007", "2", "/api", "regex"]));
    let csv = sandbox.stdout(&classify(&["log.csv", "--to", "csv"]));
    assert_says(
        &csv,
        &[r#""input_route_skill","query","route_skill""#, r#""mine","/regex","regex""#],
    );
}

#[test]
fn a_spreadsheet_sees_text_as_text() {
    let sandbox = Sandbox::new();
    let requests = ["=1+1", " @SUM(A1)", "-2+3", "+81 3", "＝A1", "-5", "日本語,\n\"です\"", "'=x"];
    let log = requests.map(|request| json!({"query": request, "=h": 1}).to_string()).join("\n");
    sandbox.write("log.jsonl", log);
    sandbox.stdout(&classify(&["log.jsonl", "-o", "out.csv"]));

    let bytes = fs::read(sandbox.path("out.csv")).unwrap();
    assert!(bytes.starts_with("\u{feff}\"query\",\"'=h\"".as_bytes()));
    let mut reader = csv::Reader::from_reader(&bytes[..]);
    let cells: Vec<String> = reader.records().map(|row| row.unwrap()[0].into()).collect();
    let guarded = ["'=1+1", "' @SUM(A1)", "'-2+3", "'+81 3", "'＝A1", "-5", requests[6], "''=x"];
    assert_eq!(cells, guarded);
    let back = read_back(&sandbox, "out.csv").unwrap();
    assert_eq!(back.iter().map(|row| &row.request).collect::<Vec<_>>(), requests);
}

#[test]
fn every_output_reads_back_the_same() {
    let sandbox = Sandbox::new();
    let log = [
        r#"{"Timestamp":"2026/3/1 9:00","prompt":"fix the pytest run","agent_skill":"fix-ci"}"#,
        r#"{"Timestamp":"01/02/2026","prompt":"zzzz","agent_skill":null}"#,
        r#"{"prompt":"","agent_skill":null}"#,
    ];
    sandbox.write("log.jsonl", log.join("\n"));
    let outputs = ["a.jsonl", "a.csv", "a.tsv", "a.parquet", "a.jsonl.gz", "a.csv.zst"];
    let [first, rest @ ..] = outputs.map(|name| {
        sandbox.stdout(&classify(&["log.jsonl", "-o", name]));
        read_back(&sandbox, name).unwrap()
    });
    rest.iter().for_each(|rows| assert_eq!(rows, &first));

    assert_eq!(first[0].decision.as_ref().unwrap().candidates[0].name, "fix-python-test");
    assert_eq!(first[0].timestamp, "2026-03-01T09:00:00Z".parse().ok());
    assert_eq!(first[0].agent_skill.as_deref(), Some("fix-ci"));
    assert_eq!(first[1].unclear_timestamp.as_deref(), Some("01/02/2026"));
    assert!(first[1].agent_recorded && first[1].agent_skill.is_none());
    assert_eq!(first[2].decision, Err("line 3: the request is empty".into()));
    assert!(matches!(read_back(&sandbox, "log.jsonl"), Err(Error::NotClassified(_))));
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), outputs.len() + 1);
}

#[test]
fn parquet_columns_keep_their_types() {
    let sandbox = Sandbox::new();
    let time = TimestampMicrosecondArray::from(vec![1_772_355_600_000_000, 0]).with_timezone("UTC");
    let price = Decimal128Array::from(vec![150, -1]).with_precision_and_scale(9, 2).unwrap();
    let columns: [(&str, ArrayRef); 6] = [
        ("id", Arc::new(UInt64Array::from(vec![u64::MAX, 1]))),
        ("time", Arc::new(time)),
        ("price", Arc::new(price)),
        ("score", Arc::new(Float32Array::from(vec![f32::INFINITY, 0.1]))),
        ("route", Arc::new(StringArray::from(vec!["/a", "/b"]))),
        ("text", Arc::new(BinaryArray::from(vec![Some(&b"/regex"[..]), None]))),
    ];
    let input = RecordBatch::try_from_iter(columns).unwrap();
    let file = File::create(sandbox.path("log.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, input.schema(), None).unwrap();
    writer.write(&input).unwrap();
    writer.close().unwrap();

    sandbox.stdout(&classify(&["log.parquet", "-o", "out.parquet"]));
    assert_eq!(&parquet(&sandbox, "out.parquet").columns()[..6], input.columns());
    let back = read_back(&sandbox, "out.parquet").unwrap();
    assert_eq!(back[0].decision.as_ref().unwrap().skill.as_deref(), Some("regex"));
    assert_eq!(back[0].timestamp, "2026-03-01T09:00:00Z".parse().ok());
    assert_eq!(column(&rows(&sandbox, &["log.parquet"]), "/id"), json!([u64::MAX, 1]));
}

#[test]
fn json_becomes_the_narrowest_parquet_type_that_loses_nothing() {
    let sandbox = Sandbox::new();
    let first = r#"{"query":"a","count":1,"rate":0.5,"ok":true,"mixed":1}"#;
    sandbox.write("log.jsonl", format!("{first}\n{}", r#"{"query":"b","mixed":"x","late":2}"#));
    sandbox.stdout(&classify(&["log.jsonl", "-o", "out.parquet"]));
    let batch = parquet(&sandbox, "out.parquet");
    let types: Vec<DataType> = batch.columns()[..6].iter().map(|c| c.data_type().clone()).collect();
    use DataType::{Boolean, Float64, Int64, Utf8};
    assert_eq!(types, [Utf8, Int64, Float64, Boolean, Utf8, Int64]);
}

#[test]
fn an_empty_log_gives_an_empty_output() {
    let sandbox = Sandbox::new();
    for input in ["empty.jsonl", "empty.csv", "empty.txt"] {
        sandbox.write(input, "");
        for output in ["out.jsonl", "out.csv", "out.parquet"] {
            assert_eq!(sandbox.json(&classify(&[input, "-o", output]))["rows"], 0);
        }
    }
}
