//! `import_functions!` needs a build script, as it does in a user's crate.

fn main() {
    lanework_build::Library::new("compatibility").build();
}
