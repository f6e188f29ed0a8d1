//! Selections of atoms, in a language like VMD's. They are evaluated as they are parsed.

mod tokens;
mod values;
mod within;

use std::collections::HashSet;
use std::hash::Hash;

use consort_sdk::{Error, Result};

use crate::structure::{residues, texts};
use crate::text::excerpt;
use crate::vector::table_positions;
use crate::{Array, Data, Table};
use tokens::Token;

/// Words that stand for a selection.
const MACROS: [(&str, &str); 3] = [
    (
        "protein",
        "resname ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL \
         HSD HSE HSP HID HIE HIP HISA HISB HISD HISE HISH CYX CYM CYS2 CYSH ASH ASPH ASPP GLH GLUH GLUP \
         LYN LSN LYSH ARN TYM MSE SEC PYL HYP ACE NME NMA NHE \
         NALA NARG NASN NASP NCYS NCYX NGLN NGLU NGLY NHIS NHID NHIE NHIP NILE NLEU NLYS NMET NPHE NPRO NSER \
         NTHR NTRP NTYR NVAL CALA CARG CASN CASP CCYS CCYX CGLN CGLU CGLY CHIS CHID CHIE CHIP CILE CLEU CLYS \
         CMET CPHE CPRO CSER CTHR CTRP CTYR CVAL",
    ),
    ("backbone", "protein and name N CA C O"),
    ("water", "resname HOH WAT H2O OH2 DOD SOL TIP TIP2 TIP3 TIP4 TIP5 TP3 T3P T4P T5P SPC SPCE OPC SWM4"),
];
/// VMD's names for our columns.
const ALIASES: [(&str, &str); 3] = [("segname", "segment"), ("segid", "segment"), ("beta", "bfactor")];
const KEYWORDS: [&str; 8] = ["and", "or", "not", "all", "none", "within", "same", "index"];
const DEEPEST: usize = 100;

/// A flag for each row.
pub fn matching(atoms: &Table, selection: &str) -> Result<Vec<bool>> {
    let evaluate = || {
        let mut parser = Parser { atoms, tokens: &tokens::split(selection)?, depth: 0 };
        let mask = parser.any_of()?;
        if parser.tokens.is_empty() { Ok(mask) } else { Err(parser.expected("`and` or `or`")) }
    };
    evaluate().map_err(|error| error.within(format!("in the selection \"{}\"", excerpt(selection))))
}

struct Parser<'a> {
    atoms: &'a Table,
    tokens: &'a [Token<'a>],
    depth: usize,
}

impl<'a> Parser<'a> {
    fn any_of(&mut self) -> Result<Vec<bool>> {
        let mut mask = self.all_of()?;
        while self.skip("or") {
            mask.iter_mut().zip(self.all_of()?).for_each(|(own, other)| *own |= other);
        }
        Ok(mask)
    }

    fn all_of(&mut self) -> Result<Vec<bool>> {
        let mut mask = self.nested()?;
        while self.skip("and") {
            mask.iter_mut().zip(self.nested()?).for_each(|(own, other)| *own &= other);
        }
        Ok(mask)
    }

    fn nested(&mut self) -> Result<Vec<bool>> {
        if self.depth == DEEPEST {
            return Err(Error::input(format!("it may nest at most {DEEPEST} deep")));
        }
        self.depth += 1;
        self.term().inspect(|_| self.depth -= 1)
    }

    fn term(&mut self) -> Result<Vec<bool>> {
        if self.skip("not") {
            Ok(self.nested()?.into_iter().map(|flag| !flag).collect())
        } else if self.skip("(") {
            let mask = self.any_of()?;
            self.require(")").map(|()| mask)
        } else if self.skip("all") {
            Ok(vec![true; self.atoms.rows()])
        } else if self.skip("none") {
            Ok(vec![false; self.atoms.rows()])
        } else if self.skip("within") {
            let radius = values::number(self.take("a distance in Å")?)?;
            if radius < 0.0 {
                return Err(Error::input("the distance is negative"));
            }
            self.require("of")?;
            Ok(within::within(&table_positions(self.atoms)?, radius, &self.any_of()?))
        } else if self.skip("same") {
            let column = if self.skip("residue") { None } else { Some(self.column()?) };
            self.require("as")?;
            let chosen = self.any_of()?;
            Ok(match column {
                None => same(&residues(self.atoms)?, &chosen),
                Some(column) => same(&texts(&column), &chosen),
            })
        } else if let Some((_, meaning)) = MACROS.iter().find(|(word, _)| self.skip(word)) {
            Parser { tokens: &tokens::split(meaning)?, ..*self }.any_of()
        } else {
            self.test()
        }
    }

    /// A column, and then a comparison or values.
    fn test(&mut self) -> Result<Vec<bool>> {
        let column = self.column()?;
        if let Some(operator) = self.tokens.first().filter(|token| token.is_comparison()) {
            self.tokens = &self.tokens[1..];
            return values::compare(&column, operator.text, self.take("a value")?);
        }
        // A column's name ends the list too, so that a forgotten `and` is noticed. Values are mostly upper case.
        let count = self.tokens.iter().enumerate().take_while(|&(place, token)| {
            let is_word = place > 0 && !token.quoted && self.words().any(|word| word == token.text);
            !(is_word
                || token.is_comparison()
                || ["and", "or", "not", "(", ")"].iter().any(|word| token.is(word)))
        });
        let (values, rest) = self.tokens.split_at(count.count());
        if values.is_empty() {
            return Err(self.expected("a value"));
        }
        self.tokens = rest;
        values::among(&column, values)
    }

    fn column(&mut self) -> Result<Array> {
        if ["and", "or", ")"].iter().any(|word| self.tokens.first().is_some_and(|token| token.is(word))) {
            return Err(self.expected("a column or keyword"));
        }
        let word = self.take("a column or keyword")?;
        let alias = ALIASES.iter().find(|(alias, _)| word.is(alias)).map_or(word.text, |&(_, name)| name);
        match self.atoms.column(word.text).or_else(|_| self.atoms.column(alias)) {
            Ok(column) => Ok(column.clone()),
            Err(_) if word.is("index") => {
                Ok(Array::column(Data::Integer((0..self.atoms.rows() as i64).collect())))
            }
            Err(_) => Err(Error::unknown("word", word.text, self.words())),
        }
    }

    fn words(&self) -> impl Iterator<Item = &'a str> {
        let aliases = ALIASES.iter().filter(|(_, name)| self.atoms.position(name).is_some());
        let columns = self.atoms.columns().iter().map(|(name, _)| name.as_str());
        columns.chain(MACROS.iter().chain(aliases).map(|&(word, _)| word)).chain(KEYWORDS)
    }

    fn skip(&mut self, word: &str) -> bool {
        let found = self.tokens.first().is_some_and(|token| token.is(word));
        self.tokens = &self.tokens[usize::from(found)..];
        found
    }

    fn require(&mut self, word: &str) -> Result<()> {
        if self.skip(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn take(&mut self, what: &str) -> Result<&'a Token<'a>> {
        self.tokens.split_off_first().ok_or_else(|| self.expected(what))
    }

    fn expected(&self, what: &str) -> Error {
        let found = self.tokens.first().map_or("the end".to_owned(), |token| format!("`{}`", token.text));
        Error::input(format!("expected {what}, found {found}"))
            .help("a selection reads like: resname ARG LYS and not (backbone or resid 3 to 9)")
    }
}

/// Rows that share their key with a chosen one.
fn same<Key: Eq + Hash>(keys: &[Key], chosen: &[bool]) -> Vec<bool> {
    let wanted: HashSet<_> =
        keys.iter().zip(chosen).filter(|&(_, &chosen)| chosen).map(|(key, _)| key).collect();
    keys.iter().map(|key| wanted.contains(key)).collect()
}
