//! Draws a solve's residuals as an SVG chart, on a logarithmic scale.

use cluda::solver::Progress;

/// The edges of the chart within its picture.
const LEFT: f64 = 60.0;
const RIGHT: f64 = 610.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 310.0;

pub fn chart(title: &str, history: &[Progress]) -> String {
    let seen = history.iter().filter(|own| own.residual.is_normal());
    let seen = seen.map(|own| (own.iterations as f64, own.residual.log10()));
    // A guess of zeros has a residual of 1.
    let points = Vec::from_iter([(0.0, 0.0)].into_iter().chain(seen));
    let steps = points.iter().map(|point| point.0).fold(1.0, f64::max);
    let lowest = points.iter().map(|point| point.1.floor()).fold(-1.0, f64::min);
    let highest = points.iter().map(|point| point.1.ceil()).fold(0.0, f64::max);
    let x = |step: f64| LEFT + (RIGHT - LEFT) * step / steps;
    let y = |power: f64| TOP + (BOTTOM - TOP) * (highest - power) / (highest - lowest);
    let text = |x: f64, y: f64, anchor: &str, words: &str| {
        format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{words}</text>\n")
    };

    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='350' font-family='sans-serif' font-size='13'>\n\
         <rect width='640' height='350' fill='white'/>\n",
    );
    svg += &text(LEFT, TOP - 16.0, "start", &format!("Relative residual of {title}"));
    for power in
        (lowest as i32..=highest as i32).step_by(((highest - lowest) / 10.0).ceil() as usize)
    {
        let height = y(power.into());
        svg += &format!("<path d='M{LEFT} {height:.1}H{RIGHT}' stroke='#ddd'/>\n");
        svg += &text(LEFT - 8.0, height + 4.0, "end", &format!("1e{power}"));
    }
    svg += &text(LEFT, BOTTOM + 22.0, "middle", "0");
    svg += &text(x(steps / 2.0), BOTTOM + 22.0, "middle", "steps");
    svg += &text(RIGHT, BOTTOM + 22.0, "middle", &steps.to_string());
    let line = String::from_iter(
        points.iter().map(|&(step, power)| format!("{:.1},{:.1} ", x(step), y(power))),
    );
    svg + &format!(
        "<polyline points='{line}' fill='none' stroke='#2166ac' stroke-width='2'/>\n</svg>\n"
    )
}
