//! Parsers of argument values that several commands share.

/// Parses an argument as one of the API's validated string types, such as `ObjectName`.
pub fn validated<T: TryFrom<String, Error = String>>(argument: &str) -> Result<T, String> {
    argument.to_owned().try_into()
}

/// Parses `KEY=VALUE`.
pub fn key_value(argument: &str) -> Result<(String, String), &'static str> {
    argument.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE")
}
