//! The field `rainfall`: its books, and the maps that set it.

use consort_sdk::ranks::Team;
use consort_sdk::{ElementType, Result};

use super::Cell;
use crate::engine::Flood;
use crate::input::cover::{Cover, Reader};
use crate::input::{named, unit};
use crate::model::*;
use crate::setup::HEAVIEST_RAIN;

impl Flood {
    /// Books the `rainfall` so far, before it changes. The first time, it makes room for one.
    pub(super) fn book_rainfall(&mut self) -> Result<()> {
        let (slots, elapsed) = (
            self.layout.slots(),
            self.control.time - std::mem::replace(&mut self.rain_since, self.control.time),
        );
        self.keep_rainfall()?;
        let (sheet, book) = (
            self.runner.sheet(slots, 0),
            self.shown.booked[&("rainfall".to_owned(), 0)].strided(ElementType::F64, 0, 1),
        );
        sheet.store(
            book,
            sheet.load(book)
                + sheet.load(self.buffers.rainfall.strided(self.variant.real, 0, 1)) * sheet.number(elapsed),
            1.0,
        );
        sheet.run()
    }

    pub fn keep_rainfall(&mut self) -> Result<()> {
        if self.buffers.rainfall.is_empty() {
            let (host, slots) = (&self.host, self.layout.slots());
            self.shown.booked.insert(("rainfall".into(), 0), host.buffer("the rain that has fallen", slots)?);
            if self.model.zone_count == 0 {
                (self.buffers.gains, self.buffers.loads) = (
                    host.buffer("the sources", 1)?,
                    host.buffer("the sources", LEVELS as usize * self.solutes.len())?,
                );
            }
            (self.buffers.rainfall, self.model.zone_count) = (
                host.buffer("the rainfall", slots * self.variant.real.bytes())?,
                self.model.zone_count.max(1),
            );
        }
        Ok(())
    }

    pub fn measure_rainfall(&mut self) -> Result<()> {
        let sheet = self.runner.sheet(self.layout.slots(), 0);
        let width = if self.variant.is_raster {
            sheet.number(self.model.rules.inverse_width.into())
        } else {
            sheet.load(self.buffers.inverse_widths.strided(ElementType::F32, 0, 1))
        };
        let rate = Cell { flood: self, sheet: &sheet, place: None }.or(&self.buffers.rainfall, 0.0);
        self.rain_rate = self.part.ranks.largest(sheet.largest(&[rate * width * width])?)?[0];
        Ok(())
    }

    /// One of the maps of rain.
    pub fn frame(&self, number: usize) -> Result<Cover> {
        let reader = Reader { host: &self.host, domain: &self.domain, unit: unit("m/s"), is_smooth: false };
        let cover = reader
            .read(&self.frames[number].1, Cover::All(0.0))
            .and_then(|own| own.within(&self.domain, 0.0, HEAVIEST_RAIN));
        cover.map_err(|error| named("rain")(error.within(format!("item {number} of the list"))))
    }

    /// Makes the latest map of rain that has begun the `rainfall`, unless it has been made so.
    pub fn follow_frames(&mut self) -> Result<()> {
        let begun = self.frames.partition_point(|frame| frame.0 <= self.now);
        if self.frames_shown.replace(begun) == Some(begun) {
            return Ok(());
        }
        let cover = begun.checked_sub(1).map_or(Ok(Cover::All(0.0)), |number| self.frame(number))?;
        let fingerprint = cover.fingerprint(&self.domain);
        if std::mem::replace(&mut self.fingerprints[2], fingerprint) != fingerprint {
            self.book_rainfall()?;
            let layout = &self.layout;
            fill_reals(&self.host, &mut self.buffers.rainfall, self.variant.real, layout.slots(), |place| {
                layout.cell(place).map_or(0.0, |cell| cover.at(cell))
            })?;
            self.needs_survey.get_or_insert(false);
            self.measure_rainfall()?;
        }
        Ok(())
    }
}
