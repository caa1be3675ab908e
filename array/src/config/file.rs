//! Finds and reads `cluda.toml`.

use super::{Config, variable};
use crate::Result;
use crate::error::{ensure, error};
use crate::files::read_at_most;
use serde::Deserialize;
use std::{borrow::Cow, path::Path};
use toml::de::{DeTable, Deserializer};

const NAME: &str = "cluda.toml";
const MAX_BYTES: u64 = 64 << 10;

/// The file that `CLUDA_CONFIG` names, or else the working directory's, if it has one.
pub(super) fn discover() -> Result<Config> {
    if let Some(path) = variable("CLUDA_CONFIG") {
        return read(&path);
    }
    if !Path::new(NAME).exists() {
        return Ok(Config::default());
    }
    // Changing into someone else's folder must not load their code, or write where they choose.
    let config = read(Path::new(NAME))?;
    let paths = [
        ("cache_dir", &config.cache_dir),
        ("dump_dir", &config.dump_dir),
        ("nvrtc", &config.nvrtc),
    ];
    for (key, path) in paths {
        ensure!(
            path.is_none(),
            Config,
            "a {NAME} in the working directory may not set `{key}`: set CLUDA_{} instead, or name \
             the file in CLUDA_CONFIG",
            key.to_uppercase()
        );
    }
    Ok(config)
}

fn read(path: &Path) -> Result<Config> {
    let failed =
        |cause: String| error!(Config, "cannot use {}: {}", path.display(), cause.trim_end());
    let bytes = read_at_most(path, MAX_BYTES).map_err(|cause| failed(cause.to_string()))?;
    let mut config = decode(&bytes).and_then(|text| parse(&text)).map_err(failed)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    for path in
        [&mut config.cache_dir, &mut config.dump_dir, &mut config.nvrtc].into_iter().flatten()
    {
        *path = folder.join(&*path);
    }
    Ok(config)
}

/// Reads UTF-8, or the UTF-16 that Windows tools write with a byte-order mark.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (_, encoding, true) => Err(format!("it is not {} text", encoding.name())),
    }
}

fn parse(text: &str) -> Result<Config, String> {
    // Keys and values keep their places in the text, for errors to name.
    let mut table = DeTable::parse(text).map_err(|cause| cause.to_string())?;
    for (mut key, value) in std::mem::take(table.get_mut()) {
        *key.get_mut() = key.get_ref().to_lowercase().into();
        if let Some((other, _)) = table.get_ref().get_key_value(&key) {
            let later = key.span().start.max(other.span().start);
            return Err(format!("`{key}` is set twice\n{}", quote_line(text, later)));
        }
        table.get_mut().insert(key, value);
    }
    Config::deserialize(Deserializer::from(table)).map_err(|cause| match cause.span() {
        Some(span) => format!("{}\n{}", cause.message(), quote_line(text, span.start)),
        None => cause.to_string(),
    })
}

/// The line that has a byte of the text, after its number.
fn quote_line(text: &str, byte: usize) -> String {
    let earlier_lines = text.bytes().take(byte).filter(|&byte| byte == b'\n').count();
    let line = text.lines().nth(earlier_lines).unwrap_or_default();
    format!("line {}: {:.200}", earlier_lines + 1, line.trim())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::KernelShape;

    const TEXT: &str =
        "Device = \"OpenCL:GPU\"\r\nPOOL_LIMIT = \"4 gib\"\r\nkernel_shape = \"Portable\"\r\n";

    #[test]
    fn any_encoding_line_ending_and_letter_case_is_read() {
        let marked = format!("\u{feff}{TEXT}");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        let files: [Vec<u8>; 4] =
            [TEXT.into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for bytes in files {
            let config = parse(&decode(&bytes).unwrap()).unwrap();
            assert_eq!(config.device, ["OpenCL:GPU"]);
            assert_eq!(config.pool_limit, Some(4 << 30));
            assert_eq!(config.kernel_shape, Some(KernelShape::Portable));
        }
    }

    #[test]
    fn a_written_config_reads_back() {
        let config = parse(TEXT).unwrap();
        assert_eq!(parse(&toml::to_string(&config).unwrap()).unwrap(), config);
    }

    #[test]
    fn bytes_that_are_not_text_are_refused() {
        assert_eq!(decode(b"# caf\xe9").unwrap_err(), "it is not UTF-8 text");
        assert_eq!(decode(b"\xff\xfe#\0#").unwrap_err(), "it is not UTF-16LE text");
    }

    #[test]
    fn errors_quote_their_line() {
        for line in [
            "Profile = 'yes'",
            "fast_math = 1",
            "DEVICE = 3",
            "device = ['cuda', 0]",
            "pool_limit = 'lots'",
            "kernel_shape = 'tpu'",
            "cache_dir = true",
            "devcie = 'cuda'",
            "[compute]",
            "NVRTC = 'there'",
        ] {
            let error =
                parse(&format!("# Größe\r\nnvrtc = 'here'\r\n\r\n  {line}\r\n")).unwrap_err();
            assert!(error.ends_with(&format!("\nline 4: {line}")), "{error}");
        }
    }

    #[test]
    fn errors_name_the_cause() {
        let nested = format!("device = {}{}", "[".repeat(10_000), "]".repeat(10_000));
        for (text, cause) in [
            ("devcie = 'cuda'", "unknown field `devcie`"),
            ("device = 3", "must be a selector"),
            ("device = cuda", "line 1"),
            ("device = 'cuda'\nDEVICE = 'opencl'", "`device` is set twice"),
            ("pool_limit = 'lots'", "not \"lots\""),
            ("pool_limit = -1", "must be a number of bytes"),
            ("kernel_shape = 'tpu'", "use gpu, portable or cpu"),
            (&nested, "recurs"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
