//! Measures selection against labelled requests.
