//! The formats in which commands print their results.

use clap::ValueEnum;

/// The value of `--output`.
#[derive(Clone, Copy, ValueEnum)]
pub enum Output {
    #[value(alias = "text")]
    Table,
    Json,
}

/// Formats a table as kubectl does: no borders, and three spaces between columns.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt()
}
