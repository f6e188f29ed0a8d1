//! Writes a lattice's network as CUDA C++. Rates and places stay in tables, so that changing them compiles nothing.

use std::fmt::{Error, Write};

use super::tables::{NONE, Tables};

/// Whether a site's counts fit in registers, and its rules in straight-line code.
pub fn is_few(tables: &Tables) -> bool {
    (1..=12).contains(&tables.traits.len()) && tables.rules.len() <= 32
}

pub fn network_code(tables: &Tables, is_packed: bool) -> Result<String, Error> {
    let mut code = "INLINE double formula(const Bag& n, const double* values, u32 number) {\n".to_owned();
    for (number, own) in tables.formulas.iter().enumerate() {
        writeln!(code, "if (number == {number}) return {};", own.code())?;
    }
    code += "return 0;\n}\nINLINE float packed_bound(const float* bounds, Word word) {\nfloat sum = 0;\n";
    for (number, rule) in tables.rules.iter().enumerate().filter(|_| is_packed) {
        let token = tables.changes(rule).last().filter(|_| rule.term_counts[0] == 0).map(|own| [own[0], 1]);
        let factors = tables.needs(rule).iter().chain(&token).flat_map(|&[own, times]| {
            (0..times).map(move |less| format!(" * fmax(count_in(word, {own}) - {less}.f, 0.f)"))
        });
        writeln!(code, "sum += bounds[{number}]{};", factors.collect::<String>())?;
    }
    code += "return sum;\n}\n";
    if is_few(tables) {
        code += &(add_up(tables)? + &fire(tables)?);
    }
    Ok(code)
}

/// As in `kernels/rdme/site.cuh`, but with no branch before its loads. A rule that cannot happen adds zero.
fn add_up(tables: &Tables) -> Result<String, Error> {
    let mut code =
        "INLINE u32 add_up(const Model& m, const Bag& bag, u32 type, double target, double& total) {
u32 found = NONE;\ndouble rate;\ntotal = 0;\n"
            .to_owned();
    for (number, rule) in tables.rules.iter().enumerate().filter(|own| own.1.term_counts[0] > 0) {
        let first = if rule.formula == NONE { format!("m.rules[{number}].rate") } else { "1".to_owned() };
        writeln!(code, "rate = {first};")?;
        for (own, less) in
            tables.needs(rule).iter().flat_map(|&[own, times]| (0..times).map(move |less| (own, less)))
        {
            writeln!(code, "rate = mul(rate, (double)(max(bag.counts[{own}], {less}u) - {less}));")?;
        }
        let present: String =
            tables.needs(rule).iter().map(|own| format!(" & (bag.counts[{}] > 0)", own[0])).collect();
        writeln!(code, "if (!((m.happens[m.rules[{number}].types + type] != 0){present})) rate = 0;")?;
        if rule.formula != NONE {
            writeln!(code, "if (rate > 0) rate = formula(bag, m.values, {});", rule.formula)?;
        }
        writeln!(
            code,
            "total = add(total, rate);\nif (total > target || !(rate >= 0)) found = min(found, {number}u);"
        )?;
    }
    Ok(code + "return found;\n}\n")
}

fn fire(tables: &Tables) -> Result<String, Error> {
    let mut code = "INLINE u32 fire(const Model&, Bag& bag, u32, u32 number) {\n".to_owned();
    for (number, rule) in tables.rules.iter().enumerate() {
        let change =
            |&[own, by]: &[i32; 2]| format!("bag.counts[{own}] = changed(bag.counts[{own}], {by}); ");
        let changes: String = tables.changes(rule).iter().map(change).collect();
        writeln!(code, "if (number == {number}) {{ {changes}return {}; }}", rule.reaction)?;
    }
    Ok(code + "return 0;\n}\n")
}
