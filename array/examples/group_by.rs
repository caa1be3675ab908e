//! Sums up a table of orders by shop: how many each has, and their mean and quartiles. NumPy's lines are beside ours.

use cluda::prelude::*;

const ORDERS: usize = 1_000_000;
const QUARTILES: [f32; 3] = [0.25, 0.5, 0.75];

fn main() -> cluda::Result<()> {
    let device = Device::from_config()?;
    let mut random = Random::new(&device, 7);
    let shop = random.integers::<u32>([ORDERS], 1..=6).square();
    let price = (random.exponential::<f32>([ORDERS]) * shop.cast::<f32>()).eval()?;

    // order = np.lexsort((price, shop))
    let order = (&shop, &price).argsort(0)?;
    // shop, price = shop[order], price[order]
    let (shop, price) = (shop.take(0, &order)?, price.take(0, &order)?).eval()?;
    // shops, counts = np.unique(shop, return_counts=True)
    let (shops, counts) = shop.distinct_counts()?;
    // starts = np.cumsum(counts) - counts
    let starts = counts.cumsum(0)? - &counts;
    // means = np.add.reduceat(price, starts) / counts
    let means = price.segmented_by_key(&shop).mean()?;

    // place = (counts[:, None] - 1) * QUARTILES
    let place =
        (counts.insert_axis(1)? - 1).cast::<f32>() * Array::from_slice(&device, &QUARTILES)?;
    // low, high = (price[starts[:, None] + f(place).astype(int)] for f in (np.floor, np.ceil))
    let low = price.take(0, starts.insert_axis(1) + place.floor().cast())?;
    let high = price.take(0, starts.insert_axis(1) + place.ceil().cast())?;
    // quartiles = low + (high - low) * (place % 1)
    let quartiles = &low + (high - &low) * (&place % 1.0);

    println!("shops  {shops}\norders {counts}\nmeans  {means:.2}\nquartiles\n{quartiles:.2}");
    Ok(())
}
