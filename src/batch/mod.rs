//! Routes request logs in bulk.
