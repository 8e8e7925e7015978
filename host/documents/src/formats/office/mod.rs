//! Opens Word, Excel and PowerPoint files, old and new.

mod elements;
mod pages;
mod sheets;

use std::io::Cursor;

use office_oxide::core::Error as PackageError;
use office_oxide::doc::DocError;
use office_oxide::docx::DocxError;
use office_oxide::options::ParseOptions;
use office_oxide::ppt::PptError;
use office_oxide::pptx::PptxError;
use office_oxide::xls::XlsError;
use office_oxide::xlsx::XlsxError;
use office_oxide::{DocumentFormat, OfficeError};
use pooka_core::{Problem, Result};

use super::{damaged, locked, unreadable};
use crate::document::Document;

/// A sheet of a million short rows unpacks to less than this. The library allows 2 GiB.
const MOST_UNPACKED_BYTES: u64 = 512 << 20;

pub(super) fn read(bytes: Vec<u8>, format: DocumentFormat) -> Result<Document> {
    let mut options = ParseOptions::default();
    options.limits.package_bytes = MOST_UNPACKED_BYTES;
    options.limits.part_bytes = MOST_UNPACKED_BYTES;
    let file = office_oxide::Document::from_reader_with(Cursor::new(bytes), format, &options)
        .map_err(problem)?;

    if let Some(workbook) = file.as_xlsx() {
        sheets::read_xlsx(workbook)
    } else if let Some(workbook) = file.as_xls() {
        sheets::read_xls(workbook)
    } else if let Some(deck) = file.as_pptx() {
        match deck.slides.iter().position(|slide| slide.parse_error.is_some()) {
            Some(index) => Err(damaged(format!("slide {} cannot be read", index + 1))),
            None => Ok(pages::read_slides(&file.to_ir(), deck.slides.len())),
        }
    } else if let Some(deck) = file.as_ppt() {
        Ok(pages::read_slides(&file.to_ir(), deck.slides.len()))
    } else {
        Ok(pages::read_prose(&file.to_ir()))
    }
}

fn problem(error: OfficeError) -> Problem {
    match error {
        OfficeError::Doc(DocError::Encrypted)
        | OfficeError::Ppt(PptError::Encrypted)
        | OfficeError::Xls(XlsError::Encrypted | XlsError::EncryptionNotSupported(_)) => locked(),
        OfficeError::Doc(DocError::UnsupportedVersion(version))
        | OfficeError::Xls(XlsError::UnsupportedVersion(version)) => unreadable(format!(
            "the file is from a version of Office that cannot be read ({version}); \
             open it and save it as .docx or .xlsx"
        )),
        OfficeError::Core(cause)
        | OfficeError::Docx(DocxError::Core(cause))
        | OfficeError::Xlsx(XlsxError::Core(cause))
        | OfficeError::Pptx(PptxError::Core(cause)) => match cause {
            PackageError::DecompressionLimit { .. } | PackageError::PackageLimit(_) => {
                unreadable(format!(
                    "the file is too large once unpacked ({cause}); split it into smaller files"
                ))
            }
            _ => damaged(cause),
        },
        other => damaged(other),
    }
}
