//! The manual's plot.

use std::path::Path;

use anyhow::Result;
use nodevouch_lab::bench::Times;
use plotters::prelude::*;

const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(130, 130, 130), RGBColor(213, 94, 0)];

/// What share of each series' trials had ended by each time, as SVG.
pub fn distributions(file: &Path, title: &str, series: [(&str, &Times); 3]) -> Result<()> {
    let area = SVGBackend::new(file, (760, 340)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 20))
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d((10.0..12_000.0).log_scale(), 0..100usize)?;
    let mut mesh = chart.configure_mesh();
    mesh.light_line_style(TRANSPARENT).label_style(("sans-serif", 15)).x_label_formatter(&|time| format!("{time:.0}"));
    mesh.x_desc("milliseconds").y_desc("% of trials").draw()?;
    for ((name, times), colour) in series.into_iter().zip(COLOURS) {
        let points = (0..=100).map(|share| (times.percentile(share), share));
        let line = colour.stroke_width(2);
        let drawn = chart.draw_series(LineSeries::new(points, line))?;
        drawn.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::MiddleMiddle).label_font(("sans-serif", 15)).background_style(WHITE).draw()?;
    Ok(area.present()?)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_series_is_drawn_with_its_name() {
        let [quick, bare, slow] = [2, 1, 99].map(|step| (20..120).map(|n| Duration::from_millis(n * step)).collect());
        let file = tempfile::NamedTempFile::new().unwrap();
        distributions(file.path(), "Delays", [("quick", &quick), ("bare", &bare), ("slow", &slow)]).unwrap();
        let drawn = std::fs::read_to_string(file.path()).unwrap();
        let curves = drawn.lines().filter(|line| line.starts_with("<polyline") && line.matches(',').count() > 100);
        assert!(curves.count() == 3 && ["Delays", "quick", "bare", "slow"].iter().all(|text| drawn.contains(text)));
    }
}
