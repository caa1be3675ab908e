//! `cluda devices`.

use super::Outcome;
use crate::DeviceInfo;
use bytesize::ByteSize;
use std::io::Write;

pub(super) fn features(info: &DeviceInfo) -> Vec<&'static str> {
    let all = [
        ("fp64", info.fp64),
        ("atomics64", info.atomics64),
        ("exact_f32", info.exact_f32),
        ("subgroups", info.subgroup_width.is_some()),
        ("forward_progress", info.forward_progress),
        ("shares_host_memory", info.shares_host_memory),
    ];
    all.into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
}

pub(super) fn table(out: &mut dyn Write) -> Outcome {
    let heads = [
        "Selector",
        "Name",
        "Kind",
        "Units",
        "Memory",
        "Largest array",
        "Local memory",
        "Work-group",
        "Features",
    ];
    let row = |info: &DeviceInfo| {
        let [memory, largest, local] =
            [info.memory_bytes, info.max_allocation_bytes, info.local_memory_bytes as u64]
                .map(|bytes| ByteSize(bytes).to_string());
        let [units, group] =
            [info.compute_units, info.max_group_size].map(|count| count.to_string());
        [
            info.id.to_string(),
            info.name.clone(),
            info.kind.to_string(),
            units,
            memory,
            largest,
            local,
            group,
            features(info).join(" "),
        ]
    };
    let rows: Vec<_> =
        [heads.map(String::from)].into_iter().chain(crate::devices().iter().map(row)).collect();
    if rows.len() == 1 {
        return Err("there are no devices: `cluda doctor` says why".into());
    }
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &rows {
        let cells: Vec<_> = row
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:0$}", width(column)))
            .collect();
        writeln!(out, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

pub(super) fn json(out: &mut dyn Write) -> Outcome {
    let describe = |info: &DeviceInfo| {
        serde_json::json!({
            "selector": info.id.to_string(),
            "backend": info.id.api.to_string(),
            "name": info.name,
            "vendor": info.vendor,
            "platform": info.platform,
            "driver": info.driver,
            "kind": info.kind.to_string().to_lowercase(),
            "compute_units": info.compute_units,
            "memory_bytes": info.memory_bytes,
            "max_allocation_bytes": info.max_allocation_bytes,
            "local_memory_bytes": info.local_memory_bytes,
            "max_group_size": info.max_group_size,
            "max_group_shape": info.max_group_shape,
            "max_groups": info.max_groups,
            "max_parameter_bytes": info.max_parameter_bytes,
            "region_alignment": info.region_alignment,
            "subgroup_width": info.subgroup_width,
            "compute_capability": info.compute_capability,
            "features": features(info),
        })
    };
    Ok(writeln!(out, "{:#}", serde_json::Value::from_iter(crate::devices().iter().map(describe)))?)
}
