//! Charts as inline SVG. Colours are classes of the page's style sheet, so they follow its theme.

use unicode_width::UnicodeWidthStr;

use super::format::{count, percent};
use super::page::{Markup, Width, escape};

/// Five distinct hues come first, then these two.
pub(crate) const MUTED: usize = 5;
pub(crate) const FAINT: usize = 6;

/// The width of one column of label text, erring on the wide side.
const GLYPH: f64 = 7.6;

/// A name in the legend, and its colour.
pub(crate) type Key<'a> = (&'a str, usize);

/// One bar or column, with a part for each key.
pub(crate) struct Stack {
    pub label: String,
    pub parts: Vec<usize>,
}

impl Stack {
    fn total(&self) -> usize {
        self.parts.iter().sum()
    }
}

/// Horizontal bars, each with its label and total.
pub(crate) fn bars(width: Width, keys: &[Key], stacks: &[Stack]) -> Markup {
    const ROW: f64 = 24.0;
    let Some(longest) = stacks.iter().map(Stack::total).max() else { return Markup::default() };
    let mut svg = Svg::new(width, stacks.len() as f64 * ROW);
    let room = (svg.width * 0.6 / GLYPH) as usize;
    let columns = stacks.iter().map(|stack| stack.label.width()).max().unwrap_or(0).min(room);
    let left = columns as f64 * GLYPH + 12.0;
    let scale = (svg.width - left - 64.0) / longest.max(1) as f64;
    for (row, stack) in stacks.iter().enumerate() {
        let (mut x, y) = (left, row as f64 * ROW);
        svg.text(left - 10.0, y + 16.0, "end", "name", &escape(&stack.label, columns));
        for (&part, &(name, colour)) in stack.parts.iter().zip(keys) {
            let length = part as f64 * scale;
            svg.rect(
                [x, y + 4.0, length, ROW - 8.0],
                colour,
                &format!("{}: {} {name}", stack.label, count(part)),
            );
            x += length;
        }
        svg.text(x + 6.0, y + 16.0, "start", "", &count(stack.total()));
    }
    svg.finish(keys)
}

/// Stacked columns along an axis of labels.
pub(crate) fn columns(keys: &[Key], stacks: &[Stack]) -> Markup {
    let Some(tallest) = stacks.iter().map(Stack::total).max() else { return Markup::default() };
    let mut svg = Svg::new(Width::Full, 270.0);
    let area = Area { left: 60.0, right: svg.width - 36.0, top: 10.0, bottom: 244.0 };
    let step = round_step(tallest);
    let top = (tallest.div_ceil(step).max(1) * step) as f64;
    for tick in (0..=top as usize).step_by(step) {
        svg.rule(&area, tick as f64 / top, &count(tick));
    }
    let slot = (area.right - area.left) / stacks.len() as f64;
    let thickness = (slot * 0.8).min(64.0);
    let label_every = ((stacks[0].label.width() + 4) as f64 * GLYPH / slot).ceil() as usize;
    for (at, stack) in stacks.iter().enumerate() {
        let (centre, mut y) = (area.left + (at as f64 + 0.5) * slot, area.bottom);
        for (&part, &(name, colour)) in stack.parts.iter().zip(keys) {
            let height = part as f64 / top * (area.bottom - area.top);
            y -= height;
            let tip = format!("{}: {} {name}", stack.label, count(part));
            svg.rect([centre - thickness / 2.0, y, thickness, height], colour, &tip);
        }
        if at % label_every == 0 {
            svg.text(centre, area.bottom + 18.0, "middle", "", &escape(&stack.label, 20));
        }
    }
    svg.finish(keys)
}

/// 1, 2 or 5 times a power of ten, giving at most five steps up to `top`.
fn round_step(top: usize) -> usize {
    let steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
    steps.into_iter().find(|step| top.div_ceil(*step) <= 5).unwrap_or(top)
}

/// A share at some `x` from 0 to 1, with its interval.
pub(crate) struct Point {
    pub x: f64,
    pub y: f64,
    pub interval: Option<(f64, f64)>,
    /// More for the tooltip.
    pub note: String,
}

/// A dashed line to read a plot against.
pub(crate) enum Guide {
    Diagonal,
    Upright(f64, String),
}

/// Lines of shares over an axis from 0 to 1.
pub(crate) fn plot(x_title: &str, guide: Guide, lines: &[(Key, Vec<Point>)]) -> Markup {
    let lines: Vec<_> = lines.iter().filter(|(_, points)| !points.is_empty()).collect();
    if lines.is_empty() {
        return Markup::default();
    }
    let mut svg = Svg::new(Width::Half, 320.0);
    let area = Area { left: 44.0, right: svg.width - 12.0, top: 22.0, bottom: 278.0 };
    for tick in (0..=5).map(|tick| f64::from(tick) / 5.0) {
        svg.rule(&area, tick, &format!("{:.0}%", tick * 100.0));
        svg.text(area.x(tick), area.bottom + 18.0, "middle", "", &format!("{tick:.1}"));
    }
    svg.text(area.x(0.5), area.bottom + 38.0, "middle", "", &escape(x_title, 60));
    match guide {
        Guide::Diagonal => svg.line([area.left, area.bottom, area.right, area.top], "guide"),
        Guide::Upright(x, label) => {
            svg.line([area.x(x), area.bottom, area.x(x), area.top], "guide");
            svg.text(
                area.x(x.clamp(0.08, 0.92)),
                area.top - 8.0,
                "middle",
                "",
                &escape(&label, 30),
            );
        }
    }
    for ((name, colour), points) in &lines {
        let path: String =
            points.iter().map(|p| format!("{:.1},{:.1} ", area.x(p.x), area.y(p.y))).collect();
        svg.body += &format!("<g class=\"c{colour}\"><polyline points=\"{path}\"/>");
        for point in points {
            let (x, y) = (area.x(point.x), area.y(point.y));
            if let Some((low, high)) = point.interval {
                svg.line([x, area.y(low), x, area.y(high)], "whisker");
            }
            let tip = escape(
                &format!("{name} at {:.2}: {} {}", point.x, percent(point.y), point.note),
                200,
            );
            svg.body += &format!(
                "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3\"><title>{tip}</title></circle>"
            );
        }
        svg.body += "</g>\n";
    }
    svg.finish(&lines.iter().map(|(key, _)| *key).collect::<Vec<_>>())
}

/// Where the data goes, inside the axes.
struct Area {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Area {
    fn x(&self, share: f64) -> f64 {
        self.left + share * (self.right - self.left)
    }

    fn y(&self, share: f64) -> f64 {
        self.bottom - share * (self.bottom - self.top)
    }
}

struct Svg {
    class: &'static str,
    width: f64,
    height: f64,
    body: String,
}

impl Svg {
    fn new(width: Width, height: f64) -> Self {
        let units = if width == Width::Half { 510.0 } else { 1078.0 };
        Self { class: width.class(), width: units, height, body: String::new() }
    }

    /// `html` is already escaped.
    fn text(&mut self, x: f64, y: f64, anchor: &str, class: &str, html: &str) {
        self.body += &format!(
            "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\" class=\"{class}\">{html}</text>\n"
        );
    }

    fn line(&mut self, [x1, y1, x2, y2]: [f64; 4], class: &str) {
        self.body += &format!(
            "<line x1=\"{x1:.1}\" y1=\"{y1:.1}\" x2=\"{x2:.1}\" y2=\"{y2:.1}\" class=\"{class}\"/>"
        );
    }

    /// A grid line with its number.
    fn rule(&mut self, area: &Area, share: f64, number: &str) {
        self.line([area.left, area.y(share), area.right, area.y(share)], "");
        self.text(area.left - 8.0, area.y(share) + 4.0, "end", "", number);
    }

    fn rect(&mut self, [x, y, width, height]: [f64; 4], colour: usize, tip: &str) {
        if width > 0.0 && height > 0.0 {
            self.body += &format!(
                "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" class=\"c{colour}\"><title>{}</title></rect>",
                escape(tip, 200)
            );
        }
    }

    fn finish(self, keys: &[Key]) -> Markup {
        let key = |&(name, colour): &Key| {
            format!("<span><i class=\"c{colour}\"></i>{}</span>", escape(name, 64))
        };
        let legend: String = keys.iter().map(key).collect();
        let Self { class, width, height, body } = self;
        Markup(format!(
            "<div class=\"legend\">{legend}</div><div class=\"scroll\">\
             <svg class=\"{class}\" viewBox=\"0 0 {width} {height}\">\n{body}</svg></div>"
        ))
    }
}
