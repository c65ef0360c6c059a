//! The median latency, the 99th percentile, and the slowest requests.

use lanework_select::{Buffer, Device, Result, TopK};

fn main() -> Result<()> {
    let device = Device::best()?;
    let latencies: Vec<u32> =
        (0..1_000_000u32).map(|request| request.wrapping_mul(0x9e37_79b1) >> 16).collect();
    let latencies = Buffer::from_slice(&device, &latencies)?;
    println!("median: {:?}", TopK::smallest(500_000).kth(&device, &latencies)?.to_vec()?);
    println!("99th percentile: {:?}", TopK::largest(10_000).kth(&device, &latencies)?.to_vec()?);
    println!(
        "slowest, with their requests: {:?}",
        TopK::largest(3).with_indices(&device, &latencies)?.to_vec()?
    );
    Ok(())
}
