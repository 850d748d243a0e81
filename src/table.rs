//! Reads CSV and TSV as spreadsheets save them.
