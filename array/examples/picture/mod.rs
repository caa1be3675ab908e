//! Writes the examples' pictures.

#![allow(dead_code, reason = "each example uses one of these")]

use cluda::prelude::*;
use std::{error::Error, fs::File, io::BufWriter, path::Path};

/// Writes a PNG of some frames side by side. Values from 0 to 1 go from black through red and yellow to white.
pub fn save(frames: &[Array<f32>], path: &Path) -> Result<(), Box<dyn Error>> {
    let mut framed = Vec::new();
    for frame in frames {
        let channels = [0.0, 1.0, 2.0].map(|lag| ((frame * 3.0 - lag) * 255.0).cast::<u8>());
        let border = [(2, 2), (2, 2), (0, 0)];
        framed.push(cluda::stack(2, channels)?.pad(border, Boundary::Constant(255)).eval()?);
    }
    save_colours(&cluda::concatenate(1, &framed)?, path)
}

/// Writes a PNG of rows of pixels, whose last axis is red, green and blue.
pub fn save_colours(picture: &Array<u8>, path: &Path) -> Result<(), Box<dyn Error>> {
    let file =
        File::create(path).map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    let (height, width) = (picture.shape()[0] as u32, picture.shape()[1] as u32);
    let mut encoder = png::Encoder::new(BufWriter::new(file), width, height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&picture.to_vec()?)?;
    Ok(writer.finish()?)
}
