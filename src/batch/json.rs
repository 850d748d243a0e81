//! A view of JSON that leaves values as they were spelled, and parses only what is asked for.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// An object's fields, in order.
#[derive(Default)]
pub(super) struct Object<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    /// The fields of `value`: none, unless it is an object.
    pub fn of(value: &'a RawValue) -> Self {
        Self::parse(value.get()).unwrap_or_default()
    }

    /// A field's value, even if it is null.
    pub fn field(&self, name: &str) -> Option<&'a RawValue> {
        self.0.iter().rfind(|(key, _)| key == name).map(|&(_, value)| value)
    }

    /// A field's value, unless it is null.
    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.field(name).filter(|value| value.get() != "null")
    }

    /// A field's text: empty, unless it is a string.
    pub fn text(&self, name: &str) -> Cow<'a, str> {
        self.get(name).and_then(string).unwrap_or_default()
    }

    pub fn object(&self, name: &str) -> Self {
        self.get(name).map(Self::of).unwrap_or_default()
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.get() == "true")
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| &**name).collect()
    }
}

/// A string that is borrowed unless it has escapes.
#[derive(Deserialize)]
struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

/// The text of `value`, if it is a string.
pub(super) fn string(value: &RawValue) -> Option<Cow<'_, str>> {
    let json = Some(value.get()).filter(|json| json.starts_with('"'))?;
    serde_json::from_str::<Str>(json).ok().map(|text| text.0)
}

/// `value` as a cell shows it: a string's text, nothing for null, and anything else as JSON.
pub(super) fn cell(value: &RawValue) -> Cow<'_, str> {
    string(value).unwrap_or(if value.get() == "null" { "" } else { value.get() }.into())
}

/// The items of `value`: none, unless it is an array.
pub(super) fn items(value: &RawValue) -> Vec<&RawValue> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

/// The JSON of a value whose keys are all strings, which always has one.
pub(super) fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields;
        impl<'de> Visitor<'de> for Fields {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut fields = Vec::with_capacity(8);
                while let Some((Str(name), value)) = map.next_entry()? {
                    fields.push((name, value));
                }
                Ok(Object(fields))
            }
        }
        deserializer.deserialize_map(Fields)
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}
