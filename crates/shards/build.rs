//! Compiles this component's C++.

fn main() {
    lanework_build::Library::new("lanework_shards")
        .headers("cuda/include")
        .source("cuda/src/shards.cu")
        .build();
}
