//! Compiles this component's C++, and offers its headers to dependants.

fn main() {
    lanework_build::Library::new("lanework_core")
        .headers("cuda/include")
        .source("cuda/src/columns.cu")
        .source("cuda/src/core.cu")
        .build();
}
