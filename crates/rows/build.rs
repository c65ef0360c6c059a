//! Compiles this component's C++, and offers its headers to dependants.

fn main() {
    lanework_build::Library::new("lanework_rows").headers("cuda/include").source("cuda/src/rows.cu").build();
}
