//! Reads Parquet a few rows at a time.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_json::writer::{LineDelimited, WriterBuilder};
use arrow_schema::{ArrowError, DataType, Fields, Schema};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use tempfile::NamedTempFile;

use super::{Meter, Record, Records};
use crate::batch::request::Finder;

const BATCH_ROWS: usize = 256;
const BATCH_BYTES: usize = 4 << 20;

/// A Parquet file on disk, which can be read more than once.
#[derive(Clone)]
pub struct Stored {
    path: Rc<dyn AsRef<Path>>,
    pub fields: Fields,
    rows: u64,
    batch_rows: usize,
    request_column: Option<usize>,
}

impl Stored {
    /// Parquet is read from its end, so content that is not a plain file is first copied to one.
    pub(super) fn new(path: &Path, copy: Option<impl Read>, finder: &Finder) -> io::Result<Self> {
        let path: Rc<dyn AsRef<Path>> = match copy {
            Some(mut content) => {
                let mut file = NamedTempFile::new()?;
                io::copy(&mut content, &mut file)?;
                Rc::new(file.into_temp_path())
            }
            None => Rc::new(path.to_owned()),
        };
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&*path)?)?;
        let groups = reader.metadata().row_groups().iter();
        let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
        let row_bytes = usize::try_from(row_bytes.unwrap_or(0)).unwrap_or(0);
        let fields = reader.schema().fields().clone();
        let names: Vec<&String> = fields.iter().map(|field| field.name()).collect();
        Ok(Self {
            path,
            rows: u64::try_from(reader.metadata().file_metadata().num_rows()).unwrap_or(0),
            batch_rows: (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS),
            request_column: finder.column(&names).ok().map(|(at, _)| at),
            fields,
        })
    }

    pub fn batches(&self) -> io::Result<ParquetRecordBatchReader> {
        let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&*self.path)?)?;
        Ok(reader.with_batch_size(self.batch_rows).build()?)
    }

    pub(super) fn records(&self, meter: Meter) -> io::Result<Records> {
        let (start, size) = (meter.get(), std::fs::metadata(&*self.path)?.len());
        let (rows, request_column) = (self.rows.max(1), self.request_column);
        let objects = self.batches()?.flat_map(move |batch| {
            match batch.and_then(|batch| to_json(&with_text(batch, request_column)?)) {
                Ok(lines) => lines.lines().map(|line| Ok(line.to_owned())).collect(),
                Err(error) => vec![Err(io::Error::other(error))],
            }
        });
        Ok(Box::new(objects.zip(1..).map(move |(json, line)| {
            meter.set(start + (size as f64 * line as f64 / rows as f64) as u64);
            Ok(Record { line, json: json?, fault: None })
        })))
    }
}

/// Some writers store text as plain bytes, which JSON would show in hexadecimal.
fn with_text(batch: RecordBatch, column: Option<usize>) -> Result<RecordBatch, ArrowError> {
    let is_bytes = |&at: &usize| {
        use DataType::{Binary, BinaryView, LargeBinary};
        matches!(batch.column(at).data_type(), Binary | LargeBinary | BinaryView)
    };
    let Some(at) = column.filter(is_bytes) else { return Ok(batch) };
    let (schema, mut columns, _) = batch.into_parts();
    let mut fields = schema.fields().to_vec();
    columns[at] = arrow_cast::cast(&columns[at], &DataType::Utf8)?;
    fields[at] = Arc::new(arrow_schema::Field::new(fields[at].name(), DataType::Utf8, true));
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
}

fn to_json(batch: &RecordBatch) -> Result<String, ArrowError> {
    let builder = WriterBuilder::new().with_explicit_nulls(true);
    let mut writer = builder.build::<_, LineDelimited>(Vec::new());
    writer.write(batch)?;
    writer.finish()?;
    Ok(String::from_utf8(writer.into_inner())?)
}
