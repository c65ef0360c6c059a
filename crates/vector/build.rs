//! Compiles this component's C++.

fn main() {
    lanework_build::Library::new("lanework_vector")
        .headers("cuda/include")
        .source("cuda/src/vector.cu")
        .source("cuda/src/id_index.cu")
        .hopper_source("cuda/src/hopper.cu")
        .build();
}
