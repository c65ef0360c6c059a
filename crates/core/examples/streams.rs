//! Orders work on two streams with a gate.

use lanework_core::{Buffer, Device, Gate, Phase, Result};

fn main() -> Result<()> {
    let (device, gate) = (Device::best()?, Gate::new());
    if let Some(reason) = device.why_not_gpu() {
        println!("On the CPU, as {reason}.");
    }
    let other_stream = device.new_stream()?;

    let pass = gate.enter(&device, Phase::Exclusive)?;
    let squares = Buffer::from_slice(&device, &[0u32, 1, 4, 9, 16])?;
    drop(pass);

    let _pass = gate.enter(&other_stream, Phase::Read)?;
    println!("{device} holds {:?}", squares.slice(2..).to_vec(&other_stream)?);
    Ok(())
}
