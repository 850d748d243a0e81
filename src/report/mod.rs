//! Summarises classified logs and evaluations.
