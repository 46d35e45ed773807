//! Arguments that several commands share.

use std::path::{Path, PathBuf};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

#[derive(Args)]
pub struct DataArgs {
    /// The server's data folder
    #[arg(long, global = true, value_name = "DIR", default_value = DataArgs::DEFAULT)]
    pub data: PathBuf,
}

impl DataArgs {
    pub const DEFAULT: &str = "./wardroom-data";

    pub fn is_default(&self) -> bool {
        self.data == Path::new(Self::DEFAULT)
    }
}

/// Reads one of an enum's words, and lists them in the help and in the error.
pub fn one_of<T>(words: &'static [T]) -> impl TypedValueParser<Value = T>
where
    T: Copy + Into<&'static str> + std::str::FromStr<Err: std::error::Error + Send + Sync> + Send + Sync,
{
    PossibleValuesParser::new(words.iter().map(|&word| word.into())).try_map(|word| word.parse::<T>())
}
