//! Writes Parquet, with the decision as a struct.

use std::fs::File;
use std::io::{self, BufRead, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Fields, Schema};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use serde_json::value::RawValue;

use super::columns::{Columns, Kind};
use super::rewound;
use crate::batch::input::parquet::Stored;
use crate::batch::json::{self, Object};
use crate::batch::row::{ROUTE, ROUTE_ERROR, distinct_names};

const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 4 << 20;

/// A row group is held in memory until it is complete.
const GROUP_ROWS: usize = 65_536;
const GROUP_BYTES: usize = 32 << 20;

type Sink<'a> = &'a mut (dyn Write + Send);

pub(super) fn write(journal: &File, inputs: Option<&[Stored]>, sink: Sink) -> io::Result<()> {
    match inputs {
        Some(inputs @ [first, ..]) => {
            beside_inputs(journal, inputs, Writer::new(&first.fields, sink)?)
        }
        _ => from_json(journal, sink),
    }
}

/// Copies the inputs' columns untouched, and takes only the decisions from the journal.
fn beside_inputs(journal: &File, inputs: &[Stored], mut writer: Writer) -> io::Result<()> {
    let mut lines = rewound(journal)?.lines();
    for input in inputs {
        for batch in input.batches()? {
            let batch = batch.map_err(io::Error::other)?;
            let lines: Vec<_> = lines.by_ref().take(batch.num_rows()).collect::<Result<_, _>>()?;
            writer.write(batch.columns().to_vec(), &lines)?;
        }
    }
    writer.close()
}

fn from_json(journal: &File, sink: Sink) -> io::Result<()> {
    let columns = Columns::of(journal)?;
    let field =
        |(name, &kind)| Field::new(name, array(kind, [].into_iter()).data_type().clone(), true);
    let mut writer = Writer::new(&columns.0.iter().map(field).collect(), sink)?;
    let mut lines = rewound(journal)?.lines().peekable();
    while lines.peek().is_some() {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(line) = lines.next().transpose()?
        {
            bytes += line.len() + columns.0.len() * size_of::<&RawValue>();
            batch.push(line);
        }
        let rows = batch.iter().map(|line| Ok(columns.values(&Object::parse(line)?)));
        let rows: Vec<_> = rows.collect::<io::Result<_>>()?;
        let column = |(at, &kind): (usize, _)| array(kind, rows.iter().map(|row| row[at]));
        writer.write(columns.0.values().enumerate().map(column).collect(), &batch)?;
    }
    writer.close()
}

fn array<'a>(kind: Kind, values: impl Iterator<Item = Option<&'a RawValue>>) -> ArrayRef {
    fn parsed<T: std::str::FromStr>(value: Option<&RawValue>) -> Option<T> {
        value?.get().parse().ok()
    }
    match kind {
        Kind::Boolean => {
            Arc::new(BooleanArray::from(values.map(parsed::<bool>).collect::<Vec<_>>()))
        }
        Kind::Integer => Arc::new(values.map(parsed::<i64>).collect::<Int64Array>()),
        Kind::Float => Arc::new(values.map(parsed::<f64>).collect::<Float64Array>()),
        Kind::Null | Kind::Text => {
            Arc::new(values.map(|value| value.map(json::cell)).collect::<StringArray>())
        }
    }
}

struct Writer<'a> {
    file: ArrowWriter<Sink<'a>>,
    schema: Arc<Schema>,
    /// Picks the added columns out of the journal's lines.
    added: arrow_json::reader::Decoder,
}

impl<'a> Writer<'a> {
    fn new(own: &Fields, sink: Sink<'a>) -> io::Result<Self> {
        let names: Vec<&String> = own.iter().map(|field| field.name()).collect();
        let renamed = own.iter().zip(distinct_names(&names, &[ROUTE, ROUTE_ERROR]));
        let own = renamed.map(|(field, name)| Field::clone(field).with_name(name));
        let schema = Arc::new(Schema::new(own.chain(added_fields()).collect::<Fields>()));
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_max_row_group_bytes(Some(GROUP_BYTES))
            .build();
        let added = arrow_json::ReaderBuilder::new(Arc::new(Schema::new(added_fields())));
        Ok(Self {
            file: ArrowWriter::try_new(sink, schema.clone(), Some(properties)).map_err(io_error)?,
            schema,
            added: added.with_batch_size(BATCH_ROWS).build_decoder().map_err(io::Error::other)?,
        })
    }

    /// Writes at most [`BATCH_ROWS`] rows: their own `columns`, and what their `lines` add.
    fn write(&mut self, mut columns: Vec<ArrayRef>, lines: &[String]) -> io::Result<()> {
        for line in lines {
            // The row's own fields stay out of it, since Arrow is stricter about JSON than we are.
            let mut row = Object::parse(line)?;
            row.0.retain(|(name, _)| name == ROUTE || name == ROUTE_ERROR);
            self.added.decode(json::encode(&row).as_bytes()).map_err(io::Error::other)?;
        }
        let added = self.added.flush().map_err(io::Error::other)?;
        columns.extend(added.iter().flat_map(|batch| batch.columns().iter().cloned()));
        let batch = RecordBatch::try_new(self.schema.clone(), columns).map_err(io::Error::other)?;
        self.file.write(&batch).map_err(io_error)
    }

    fn close(self) -> io::Result<()> {
        self.file.close().map(drop).map_err(io_error)
    }
}

fn added_fields() -> Vec<Field> {
    let text = |name| Field::new(name, DataType::Utf8, true);
    let confidence = || Field::new("confidence", DataType::Float64, true);
    let candidate = Field::new_struct("element", vec![text("name"), confidence()], true);
    let decision = vec![
        text("skill"),
        confidence(),
        text("reason"),
        Field::new_list("also", text("element"), true),
        Field::new_list("candidates", candidate, true),
    ];
    let mark = vec![text("file"), Field::new("line", DataType::Int64, true), text("cause")];
    vec![Field::new_struct(ROUTE, decision, true), Field::new_struct(ROUTE_ERROR, mark, true)]
}

/// Keeps the kind of an I/O error, so that a closed pipe is still known for one.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |io| *io),
        other => other.into(),
    }
}
