//! Reads each sheet of a workbook as a section that holds one table.
//!
//! The cells are read directly, because the library's common form stops at 10,000 rows a sheet.

use office_oxide::xls::XlsDocument;
use office_oxide::xlsx::{Cell, XlsxDocument};
use pooka_core::{Problem, Result};

use crate::document::{BlockKind, Document};
use crate::formats::grid::Grid;
use crate::formats::outline::Outline;
use crate::formats::{damaged, empty, unreadable};

pub(super) fn read_xlsx(workbook: &XlsxDocument) -> Result<Document> {
    if let Some((name, cause)) = workbook.unreadable_sheets.first() {
        return Err(unreadable_sheet(name, cause));
    }
    let dates = workbook.date_style_indices();
    let shown = |cell: &Cell| {
        let mut text = String::new();
        workbook.write_cell_value_fast(cell, &mut text, &dates);
        (cell.reference.col as usize, text)
    };
    let mut outline = Outline::default();
    for sheet in &workbook.worksheets {
        if let Some(cause) = &sheet.damage {
            return Err(unreadable_sheet(&sheet.name, cause));
        }
        outline.heading(1, &sheet.name);
        let mut grid = Grid::default();
        for row in &sheet.rows {
            let mut cells: Vec<_> = row.cells.iter().map(shown).collect();
            cells.sort_by_key(|(column, _)| *column);
            grid.push_row(cells);
        }
        outline.titled_table(grid);
        paragraphs(&mut outline, sheet.chart_text.iter());
        paragraphs(&mut outline, sheet.text_shapes.iter().map(|shape| &shape.text));
        paragraphs(&mut outline, sheet.comments.iter().map(|comment| &comment.text));
        for picture in sheet.images.iter().chain(&sheet.cell_images) {
            outline.image(&picture.data, picture.alt_text.as_deref());
        }
    }
    let mut document = finish(outline, &workbook.chart_text)?;
    let parts = workbook.unreadable_parts.iter();
    document.warnings.extend(parts.map(|(part, cause)| format!("{part} was left out: {cause}")));
    Ok(document)
}

pub(super) fn read_xls(workbook: &XlsDocument) -> Result<Document> {
    if workbook.truncated() {
        return Err(damaged("some of its cells are missing"));
    }
    let mut outline = Outline::default();
    for sheet in &workbook.sheets {
        outline.heading(1, &sheet.name);
        let mut grid = Grid::default();
        for (row, cells) in sheet.rows.iter().enumerate() {
            let shown = |column: usize| Some((column, sheet.display_text(row, column)?));
            grid.push_row((0..cells.len()).filter_map(shown));
        }
        outline.titled_table(grid);
        paragraphs(&mut outline, sheet.chart_text.iter());
        paragraphs(&mut outline, sheet.comments.iter().map(|comment| &comment.text));
    }
    // The old format keeps its images apart from the sheets.
    outline.restart(None);
    for image in workbook.images() {
        outline.image(&image.data, None);
    }
    let mut document = finish(outline, workbook.chart_text())?;
    document.warnings.extend_from_slice(workbook.notices());
    Ok(document)
}

fn paragraphs(outline: &mut Outline, texts: impl Iterator<Item = impl AsRef<str>>) {
    for text in texts {
        outline.text(BlockKind::Paragraph, text.as_ref().trim());
    }
}

fn finish(mut outline: Outline, charts: &[String]) -> Result<Document> {
    outline.open(1, "Charts");
    paragraphs(&mut outline, charts.iter());
    let document = outline.finish();
    let only_names = document.blocks.iter().all(|block| block.kind == BlockKind::Heading);
    if only_names { Err(empty()) } else { Ok(document) }
}

fn unreadable_sheet(name: &str, cause: &str) -> Problem {
    unreadable(format!(
        "sheet `{name}` cannot be read ({cause}); open the file and save a new copy, or split it \
         if it is very large"
    ))
}
