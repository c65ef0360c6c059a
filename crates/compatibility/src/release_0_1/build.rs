use lanework_build::*;
use lanework_build::{Library as _};

fn library_new(name: &str) { let _: Library = Library::new(name); }
fn library_headers(it: Library, folder: impl AsRef<std::path::Path>) { let _: Library = Library::headers(it, folder); }
fn library_source(it: Library, file: impl AsRef<std::path::Path>) { let _: Library = Library::source(it, file); }
fn library_build(it: Library) { let _: () = Library::build(it); }
fn library_traits(it: Library) -> impl Send + Sync + std::fmt::Debug { it }
