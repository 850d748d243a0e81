//! What the value of `--model` names.

use std::path::{Path, PathBuf};

use super::Error;
use super::catalogue::{self, CatalogueModel};
use super::source::WEIGHTS;

const ONNX_FILES: [&str; 2] = ["model.onnx", "onnx/model.onnx"];

/// Where a model's files come from.
pub enum Origin<'a> {
    Catalogue(&'static CatalogueModel),
    Folder(&'a Path),
    /// A name in fastembed's catalogue.
    Fastembed(&'a str),
    /// An `.onnx` file, with the rest of the model beside it or one folder up.
    Onnx(PathBuf),
}

impl<'a> Origin<'a> {
    /// A catalogue name comes first, so a folder in the working directory cannot stand in for it.
    pub fn of(model: &'a str) -> Result<Self, Error> {
        let path = Path::new(model);
        if let Some(model) = catalogue::find(model) {
            Ok(Self::Catalogue(model))
        } else if let Some(name) = model.strip_prefix("fastembed:") {
            Ok(Self::Fastembed(name))
        } else if path.extension().is_some_and(|kind| kind == "onnx") && path.is_file() {
            Ok(Self::Onnx(path.to_owned()))
        } else if !path.is_dir() {
            Err(Error::Unknown { model: model.to_owned() })
        } else if path.join(WEIGHTS).exists() {
            Ok(Self::Folder(path))
        } else {
            let onnx = ONNX_FILES.iter().map(|file| path.join(file)).find(|file| file.is_file());
            Ok(onnx.map_or(Self::Folder(path), Self::Onnx))
        }
    }
}
