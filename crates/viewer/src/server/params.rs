//! The query of a URL. Its values are bytes, as git's paths are.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::html::Link;

#[derive(Debug)]
pub(crate) struct Params(Vec<(String, Vec<u8>)>);

impl Params {
    /// An empty value counts as none, since a form sends all its fields.
    pub(crate) fn parse(query: &str) -> Self {
        let decode = |value: &str| percent_decode_str(&value.replace('+', " ")).collect();
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let given = pairs.filter(|(_, value)| !value.is_empty());
        Self(given.map(|(name, value)| (name.into(), decode(value))).collect())
    }

    pub(crate) fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(given, _)| given == name).map(|(_, value)| &**value)
    }

    pub(crate) fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        self.bytes(name).map(String::from_utf8_lossy)
    }

    /// A link to `page` with all of these but one.
    pub(crate) fn without(&self, page: &'static str, name: &str) -> Link {
        let others = self.0.iter().filter(|(given, _)| given != name);
        others.fold(Link::to(page), |link, (name, value)| link.with_bytes(name, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_from_a_link() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let value: Vec<_> = (0..rng.usize(1..12)).map(|_| rng.u8(..)).collect();
            let link = Link::to("").with_bytes("a", &value).with("b", "1 +");
            let params = Params::parse(&link.url()[1..]);
            assert_eq!(params.bytes("a"), Some(&*value));
            assert_eq!(params.without("x", "a").url(), "x?b=1%20%2B");
        }
    }
}
