//! A bar for each comparison of cycles, with a line at the native figure.

use std::fmt::{self, Write};

use carmine_tests::code_quality::Figures;

use crate::groups::GROUPS;

const LEFT: usize = 170;
const TOP: usize = 24;
const HEADING: usize = 30;
const BAR: usize = 10;
const GAP: usize = 6;
/// The length of a bar at the native figure.
const NATIVE: usize = 240;
/// A longer bar is cut off here; its label still gives the ratio.
const LONGEST: usize = 2 * NATIVE;
const COLOURS: [&str; 5] = ["#960018", "#4a7a96", "#a07818", "#4f7d4a", "#75558c"];

pub fn chart(figures: &Figures) -> Result<String, fmt::Error> {
    let (mut body, mut y) = (String::new(), TOP);
    for group in &GROUPS {
        let series = group.series(figures);
        let Some(first) = series.first() else { continue };
        y += HEADING;
        writeln!(body, "<text x='6' y='{}' font-weight='bold'>{}</text>", y - 10, group.title)?;
        for (place, (series, colour)) in series.iter().zip(COLOURS).enumerate() {
            let x = LEFT + NATIVE + 56 * place;
            writeln!(body, "<text x='{x}' y='{}' fill='{colour}'>{}</text>", y - 10, series.target)?;
        }
        let top = y;
        for (row, comparison) in first.comparisons.iter().enumerate() {
            let middle = y + BAR * series.len() / 2 + 4;
            writeln!(body, "<text x='{}' y='{middle}' text-anchor='end'>{}</text>", LEFT - 6, comparison.name)?;
            for (series, colour) in series.iter().zip(COLOURS) {
                bar(&mut body, y, colour, series.comparisons[row].cycle_ratio())?;
                y += BAR;
            }
            y += GAP;
        }
        writeln!(body, "<path d='M{} {} V{y}' stroke='black'/>", LEFT + NATIVE, top - GAP)?;
    }
    let width = LEFT + LONGEST + 40;
    Ok(format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{y}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LEFT}' y='16'>Modelled cycles, as a multiple of native code's; less is better</text>\n{body}</svg>\n"
    ))
}

fn bar(svg: &mut String, y: usize, colour: &str, ratio: f64) -> fmt::Result {
    let length = LONGEST.min((ratio * NATIVE as f64) as usize);
    writeln!(svg, "<rect x='{LEFT}' y='{y}' width='{length}' height='{}' fill='{colour}'/>", BAR - 1)?;
    writeln!(svg, "<text x='{}' y='{}' font-size='10'>{ratio:.2}</text>", LEFT + length.max(NATIVE) + 5, y + 8)
}
