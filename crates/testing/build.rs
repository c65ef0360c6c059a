//! Compiles the tests' kernels, as a user's crate would.

fn main() {
    lanework_build::Library::new("lanework_testing")
        .headers("cuda/include")
        .source("cuda/src/trees.cu")
        .source("cuda/src/hashing.cu")
        .source("cuda/src/skiplist.cu")
        .build();
}
