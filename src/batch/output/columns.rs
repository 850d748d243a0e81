//! Lines rows up in columns, which takes a look at all of them first.

use std::fs::File;
use std::io::{self, BufRead};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde_json::value::RawValue;

use super::rewound;
use crate::batch::json::{self, Object};
use crate::batch::row::{ROUTE, ROUTE_ERROR};

const MAX_COLUMNS: usize = 4096;

/// The one type that holds all of a column's values as they were spelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    Boolean,
    Integer,
    Float,
    Text,
}

impl Kind {
    fn of(value: &RawValue) -> Self {
        match value.get() {
            "null" => Self::Null,
            "true" | "false" => Self::Boolean,
            json if json.parse::<i64>().is_ok() && json != "-0" => Self::Integer,
            json if json.parse::<f64>().is_ok_and(|n| json::encode(&n) == json) => Self::Float,
            _ => Self::Text,
        }
    }

    fn widen(&mut self, value: &RawValue) {
        if *self != Self::Text {
            *self = match (*self, Self::of(value)) {
                (kind, Self::Null) | (Self::Null, kind) => kind,
                (old, new) if old == new => old,
                _ => Self::Text,
            };
        }
    }
}

/// The inputs' own fields, in the order in which they first appear.
pub(super) struct Columns(pub IndexMap<String, Kind, FxBuildHasher>);

impl Columns {
    pub fn of(journal: &File) -> io::Result<Self> {
        let mut columns = IndexMap::<String, Kind, FxBuildHasher>::default();
        for line in rewound(journal)?.lines() {
            for (name, value) in Object::parse(&line?)?.0 {
                if let Some(kind) = columns.get_mut(&*name) {
                    kind.widen(value);
                } else if name != ROUTE && name != ROUTE_ERROR {
                    columns.insert(name.into(), Kind::of(value));
                }
            }
            if columns.len() > MAX_COLUMNS {
                return Err(io::Error::other(format!(
                    "the rows have over {MAX_COLUMNS} different fields; write JSON Lines instead"
                )));
            }
        }
        Ok(Self(columns))
    }

    /// The row's value for each column, or `None` where it has none or null.
    pub fn values<'a>(&self, row: &Object<'a>) -> Vec<Option<&'a RawValue>> {
        let mut values = vec![None; self.0.len()];
        for (name, value) in &row.0 {
            if let Some(at) = self.0.get_index_of(&**name) {
                values[at] = Some(*value).filter(|value| value.get() != "null");
            }
        }
        values
    }
}
