//! Compiles the kernels that only the benchmarks need.

fn main() {
    lanework_build::Library::new("lanework_bench")
        .headers("cuda/include")
        .source("cuda/src/bench.cu")
        .source("cuda/src/calls.cu")
        .source("cuda/src/everyday.cu")
        .source("cuda/src/hot_keys.cu")
        .source("cuda/src/sweep.cu")
        .build();
}
