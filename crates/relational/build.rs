//! Compiles this component's C++, and offers its headers to dependants.

fn main() {
    lanework_build::Library::new("lanework_relational")
        .headers("cuda/include")
        .source("cuda/src/relational.cu")
        .build();
}
