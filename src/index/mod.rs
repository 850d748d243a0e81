//! A library's on-disk snapshot.
