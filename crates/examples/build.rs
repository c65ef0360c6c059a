//! Compiles the examples' kernels, for the CPU and, if Lanework's `cuda` feature is on, for the GPU.

fn main() {
    lanework_build::Library::new("example_kernels")
        .source("cuda/src/word_count.cu")
        .source("cuda/src/own_parts.cu")
        .source("cuda/src/hash_join.cu")
        .source("cuda/src/order_book.cu")
        .source("cuda/src/stacks.cu")
        .build();
}
