//! Compiles this component's C++, and offers its headers to dependants.

fn main() {
    lanework_build::Library::new("lanework_skiplist")
        .headers("cuda/include")
        .source("cuda/src/skiplist.cu")
        .build();
}
