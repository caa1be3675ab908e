//! The examples, apart from `wc`.

use super::prelude::*;
use crate::harness::process::{example, numbers, run};

cases! {
    Device(Full): [
        heat_is_conserved_as_it_spreads,
        the_condensate_keeps_its_norm_and_matches_numpy,
        kmeans_finds_the_clusters_without_a_table_of_distances,
        cluda_tiles_and_recurrence_agree_with_their_references,
        the_network_learns_the_spiral,
        the_gaussian_process_covers_its_curve,
        cells_account_for_every_particle,
        monte_carlo_is_within_its_error_and_keeps_no_samples,
        each_shop_has_the_quartiles_of_its_distribution,
        the_median_filter_cleans_without_a_stack_of_images,
    ],
}

fn heat_is_conserved_as_it_spreads(device: &Device) -> Outcome {
    let picture = tempfile::NamedTempFile::new()?;
    let mut hottest = Vec::new();
    for edges in ["periodic", "insulated"] {
        let said = run(example("heat", device).arg(edges).arg(picture.path()));
        let lines: Vec<_> = said.out.lines().map(numbers).collect();
        assert!(said.succeeded && lines.len() == 4, "{}", said.err);
        assert!(
            lines.iter().all(|line| (line[1] / lines[0][1] - 1.0).abs() < 1e-4),
            "{}",
            said.out
        );
        assert!(std::fs::read(&picture)?.starts_with(b"\x89PNG"));
        hottest.push(lines[3][2]);
    }
    // Insulated edges keep the heat in its corner.
    assert!(hottest[0] < hottest[1] && hottest[1] < 0.9, "{hottest:?}");
    Ok(())
}

const CONDENSATE: &str = "
y, x = (mgrid[:200, :200] - 100) / 10
trap, k = (x**2 + y**2) / 2, 2 * pi * fft.fftfreq(200, 0.1)
kinetic = exp(-0.001j * add.outer(k**2, k**2))
cloud = lambda side: exp(1.5j * side * y - ((x - 4 * side)**2 + y**2) / 3)
half_step = lambda psi: psi * exp(-0.001j * (trap + 12 * abs(psi)**2))
psi = cloud(-1) + cloud(1)
for step in range(1051):
    if step in (0, 450, 750, 1050):
        density = abs(psi)**2
        print(step, density.sum() / 100, density.max(), (density * trap).sum() / 100)
    psi = half_step(fft.ifft2(fft.fft2(half_step(psi)) * kinetic))
";

fn the_condensate_keeps_its_norm_and_matches_numpy(device: &Device) -> Outcome {
    let picture = tempfile::NamedTempFile::new()?;
    let said = run(example("condensate", device).arg(picture.path()));
    let (got, twin) = (numbers(&said.out), numbers(&NumPy::new().run(CONDENSATE)));
    assert_slices(&got, twin, |a, b| (a - b).abs() <= 1e-3 * b, said.err);
    assert!(got.chunks(4).all(|line| (line[1] / got[1] - 1.0).abs() < 3e-4), "{}", said.out);
    assert!(std::fs::read(&picture)?.starts_with(b"\x89PNG"));
    Ok(())
}

fn kmeans_finds_the_clusters_without_a_table_of_distances(device: &Device) -> Outcome {
    let said = run(&mut example("kmeans", device));
    let centres =
        said.out.lines().filter(|line| line.contains('[')).flat_map(numbers).collect::<Vec<_>>();
    assert_slices(&centres, (0..48).map(|i| f64::from(i / 3 * 10)), |a, b| a == b, said.err);
    // The table alone would take 64 MB.
    assert!(numbers(said.out.lines().last().unwrap_or_default())[0] < 40.0, "{}", said.out);
    Ok(())
}

fn cluda_tiles_and_recurrence_agree_with_their_references(device: &Device) -> Outcome {
    for name in ["cluda_tiles", "recurrence"] {
        let said = run(&mut example(name, device));
        let found = numbers(&said.out);
        assert!(found.len() == 2 && found[1] < 1e-3 * found[0], "{name}: {}{}", said.out, said.err);
    }
    Ok(())
}

fn the_gaussian_process_covers_its_curve(device: &Device) -> Outcome {
    let picture = tempfile::NamedTempFile::new()?;
    let said = run(example("gaussian_process", device).arg(picture.path()));
    let [scale, covered] = numbers(&said.out)[..] else { return Err(said.err.into()) };
    assert!((0.6..1.5).contains(&scale) && covered > 85.0, "{}", said.out);
    assert!(std::fs::read(&picture)?.starts_with(b"\x89PNG"));
    Ok(())
}

fn the_network_learns_the_spiral(device: &Device) -> Outcome {
    let said = run(&mut example("train", device));
    let [_, first_loss, _, .., _, loss, right] = numbers(&said.out)[..] else {
        return Err(said.err.into());
    };
    assert!(first_loss > 1.5 && loss < 0.1 && right > 97.0, "{}", said.out);
    Ok(())
}

fn monte_carlo_is_within_its_error_and_keeps_no_samples(device: &Device) -> Outcome {
    let said = run(&mut example("monte_carlo", device));
    let [estimate, error, exact, bytes] = numbers(&said.out)[..] else {
        return Err(said.err.into());
    };
    assert!((estimate - exact).abs() < 5.0 * error && error < 1e-4 && bytes < 1e6, "{}", said.out);
    Ok(())
}

fn cells_account_for_every_particle(device: &Device) -> Outcome {
    let said = run(&mut example("cells", device));
    let [occupied, cells, fullest, particles, topped] = numbers(&said.out)[..] else {
        return Err(said.err.into());
    };
    // The corner cell takes an eighth of each coordinate's values.
    assert!(
        occupied < cells
            && occupied == topped
            && particles == 1e6
            && (fullest - 1e6 / 512.0).abs() < 200.0,
        "{}",
        said.out
    );
    Ok(())
}

fn each_shop_has_the_quartiles_of_its_distribution(device: &Device) -> Outcome {
    let said = run(&mut example("group_by", device));
    // A shop's prices are exponential, and their mean is its number.
    let shops = [1.0, 4.0, 9.0, 16.0, 25.0, 36.0];
    let quartiles = shops.map(|shop| [0.75f64, 0.5, 0.25].map(|above| -shop * above.ln()));
    let expected = [&shops[..], &[1e6 / 6.0; 6], &shops, quartiles.as_flattened()].concat();
    assert_slices(&numbers(&said.out), expected, |a, b| (a / b - 1.0).abs() < 0.03, said.err);
    Ok(())
}

fn the_median_filter_cleans_without_a_stack_of_images(device: &Device) -> Outcome {
    let said = run(&mut example("median_filter", device));
    let [before, after, images] = numbers(&said.out)[..] else { return Err(said.err.into()) };
    assert!(before > 0.4 && after < 0.01 && images < 4.0, "{}", said.out);
    Ok(())
}
