//! What tokens cost.

mod names;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Table, Value};

use crate::Spending;

/// The lengths of prompt at which a price may rise. The index sums tokens up between them.
const THRESHOLDS: [u32; 4] = [100_000, 128_000, 200_000, 272_000];
/// No price or factor is higher, so no cost is infinite.
const MAX_PRICE: f64 = 1e6;

/// A price in the settings that cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum PriceError {
    #[error("`prices` must be a table of models")]
    NoTable,
    #[error("the price of `{model}` is wrong: {reason}")]
    Wrong { model: String, reason: String },
}

/// The prices of models, by name.
#[derive(Clone, Debug)]
pub struct Prices {
    date: Date,
    /// The built-in ones, and then each table that was laid over them.
    layers: Vec<HashMap<String, Price>>,
}

/// In dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `input` and `output`")]
pub(crate) struct Price {
    input: f64,
    cache_write: Option<f64>,
    cache_write_1h: Option<f64>,
    cache_read: Option<f64>,
    output: f64,
    long: Option<LongContext>,
}

/// How all of a response's prices rise if its prompt is long.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `above` and two factors")]
struct LongContext {
    above: u32,
    input_factor: f64,
    output_factor: f64,
}

impl Prices {
    /// The list prices that this version knows.
    pub fn built_in() -> Self {
        #[derive(Deserialize)]
        struct File {
            date: Date,
            prices: HashMap<String, Price>,
        }
        let File { date, prices } =
            toml::from_str(include_str!("prices.toml")).expect("a test reads this table");
        let folded = prices.into_iter().map(|(name, price)| (names::fold(&name), price));
        Self { date, layers: vec![folded.collect()] }
    }

    /// The day on which the built-in prices held.
    pub fn date(&self) -> Date {
        self.date
    }

    /// Adds the prices of a `[prices]` table. Each replaces all that was known of its model.
    pub fn overlay(&mut self, table: &Value) -> Result<(), PriceError> {
        let mut layer = HashMap::new();
        for (model, value) in table.as_table().ok_or(PriceError::NoTable)? {
            let wrong = |reason| PriceError::Wrong { model: model.clone(), reason };
            if layer.insert(names::fold(model), Price::read(value).map_err(wrong)?).is_some() {
                return Err(wrong("another spelling of that name has one too".into()));
            }
        }
        self.layers.push(layer);
        Ok(())
    }

    /// Makes a function that gives a cost in dollars, or nothing if the model has no price.
    pub fn costing<'a>(&'a self) -> impl FnMut(&'a Spending) -> Option<f64> {
        let mut known = HashMap::new();
        move |spending| {
            let model = spending.model.as_deref()?;
            known.entry(model).or_insert_with(|| self.find(model)).map(|price| price.of(spending))
        }
    }

    fn find(&self, model: &str) -> Option<&Price> {
        let names = names::candidates(model);
        self.layers.iter().rev().find_map(|layer| names.iter().find_map(|name| layer.get(name)))
    }
}

impl Price {
    fn read(value: &Value) -> Result<Self, String> {
        let is_nested =
            |table: &Table| table.iter().any(|(key, it)| key != "long" && it.is_table());
        if value.as_table().is_some_and(is_nested) {
            return Err("a name with a dot in it needs quotes".into());
        }
        let price: Self = (value.clone().try_into())
            .map_err(|error: toml::de::Error| error.to_string().trim().replace('\n', " "))?;
        let Self { input, cache_write, cache_write_1h, cache_read, output, long } = price;
        let factors = long.into_iter().flat_map(|long| [long.input_factor, long.output_factor]);
        let cached = [cache_write, cache_write_1h, cache_read].into_iter().flatten();
        if !cached.chain([input, output]).chain(factors).all(|it| (0.0..=MAX_PRICE).contains(&it)) {
            return Err(format!("each figure must be from 0 to {MAX_PRICE}"));
        }
        if long.is_some_and(|long| !THRESHOLDS.contains(&long.above)) {
            return Err(format!("`above` must be one of {THRESHOLDS:?}"));
        }
        Ok(price)
    }

    fn of(&self, Spending { usage, hour_cache, above, .. }: &Spending) -> f64 {
        let cache_write = self.cache_write.unwrap_or(self.input);
        let prompt = [
            (usage.input_tokens, self.input),
            (usage.cache_creation_tokens.saturating_sub(*hour_cache), cache_write),
            (*hour_cache, self.cache_write_1h.unwrap_or(cache_write)),
            (usage.cache_read_tokens, self.cache_read.unwrap_or(self.input)),
        ];
        let prompt: f64 = prompt.into_iter().map(|(tokens, price)| tokens as f64 * price).sum();
        let long = self.long.filter(|long| *above >= long.above);
        let factors = long.map_or((1.0, 1.0), |long| (long.input_factor, long.output_factor));
        (prompt * factors.0 + usage.output_tokens as f64 * self.output * factors.1) / 1e6
    }
}

/// The greatest length at which prices may rise that a prompt exceeds, or 0.
pub(crate) fn threshold_below(prompt: i64) -> u32 {
    THRESHOLDS.into_iter().rfind(|length| prompt > i64::from(*length)).unwrap_or(0)
}
