//! `--profile`: a trace of the timed tasks, which Perfetto opens.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use consort_formats::file::{unwritable, write_whole};
use consort_sdk::Result;
use tracing::Subscriber;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing_chrome::{ChromeLayerBuilder, EventOrSpan, FlushGuard};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

pub const FILE: &str = "profile.json";

/// The trace goes to a temporary file, since it begins before there is a run folder.
pub struct Profile {
    file: File,
    guard: FlushGuard,
}

/// Keeps each span's `name` field, since a span's own name is fixed when Consort is built.
struct Names;
struct Name(String);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Names {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut name = String::new();
        attributes.record(&mut |_: &Field, value: &dyn std::fmt::Debug| {
            name = format!("{value:?}").trim_matches('"').to_owned()
        });
        context.span(id).iter().for_each(|span| span.extensions_mut().insert(Name(name.clone())));
    }
}

impl Profile {
    pub fn start<S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync>() -> Result<(Self, impl Layer<S>)> {
        let failed = |error| unwritable(&std::env::temp_dir(), &error);
        let file = tempfile::tempfile().map_err(failed)?;
        let name = |item: &EventOrSpan<'_, '_, S>| match item {
            EventOrSpan::Span(span) => {
                span.extensions().get::<Name>().map(|name| name.0.clone()).unwrap_or_default()
            }
            EventOrSpan::Event(_) => "message".to_owned(),
        };
        let builder =
            ChromeLayerBuilder::new().writer(file.try_clone().map_err(failed)?).include_locations(false);
        let (layer, guard) = builder.name_fn(Box::new(name)).build();
        Ok((Self { file, guard }, Names.and_then(layer)))
    }

    pub fn save(self, path: &Path) -> Result<()> {
        let Self { mut file, guard } = self;
        drop(guard);
        write_whole(path, |out| file.rewind().and_then(|()| std::io::copy(&mut file, out)).map(drop))
    }
}
