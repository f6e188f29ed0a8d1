//! Building a graph, and cutting it down to what its results need.

use std::collections::HashMap;

use crate::{Binary, Unary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node(pub(crate) usize);

/// A slot is one component of a field. A uniform is a number that the host gives at each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of an `f64`.
    Constant(u64),
    Uniform(usize),
    /// The element's number, with the last axis fastest.
    Element,
    /// Its index along an axis.
    Index(usize),
    /// A slot's value at the element, or a neighbour. Past an edge that does not wrap lies the edge again.
    Load(usize, [i32; 3]),
    /// A slot's value at an element of its own support, or NaN if there is no such element.
    Gather(usize, Node),
    /// A grid's slot between its elements, linearly, at so many steps from the first along each axis and not past the last.
    Between(usize, [Node; 3]),
    /// The sum of the first slot's real values, with the element's [`weights`](crate::weights) in the second, whose
    /// factors have these widths.
    Weighted(usize, usize, [u8; 3]),
    /// The triangle at an x and a y, from a slot of [`bins`](crate::bins) and one of triangles.
    Locate([usize; 2], Node, Node),
    /// In a program of two points, a slot's value at the other one.
    Other(usize),
    /// In such a program, one of the numbers in [`variable`](crate::pairs::variable).
    Variable(usize),
    /// Uniform in [0, 1), from the launch's key, the draw's number, an id below 2⁴⁸ and a uniform salt.
    Random(u16, Node, Node),
    /// How many of so many trials succeed with some chance, from a uniform draw. For infinitely many the second
    /// number is the mean, and the count Poisson's. It is NaN if there is no such distribution.
    Count(Node, Node, Node),
    Unary(Unary, Node),
    Binary(Binary, Node, Node),
    Select(Node, Node, Node),
}

impl Op {
    pub(crate) fn is_test(self) -> bool {
        match self {
            Self::Unary(function, _) => function.is_test(),
            Self::Binary(function, ..) => function.is_test(),
            _ => false,
        }
    }

    pub(crate) fn operands(&mut self) -> impl Iterator<Item = &mut Node> {
        match self {
            Self::Gather(_, a) | Self::Unary(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) | Self::Random(_, a, b) | Self::Locate(_, a, b) => [Some(a), Some(b), None],
            Self::Select(a, b, c) | Self::Count(a, b, c) | Self::Between(_, [a, b, c]) => {
                [Some(a), Some(b), Some(c)]
            }
            _ => [None, None, None],
        }
        .into_iter()
        .flatten()
    }
}

/// Equal operations share a node, and those on constants are done at once.
#[derive(Clone, Default)]
pub struct Graph {
    ops: Vec<Op>,
    nodes: HashMap<Op, Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    /// Without one it only checks that the value is finite.
    pub slot: Option<usize>,
    pub value: Node,
    pub when: Node,
    /// A value that the slot cannot hold, NaN included, is reported and not stored.
    pub checked: bool,
}

/// The operations that some stores and outputs need, each after its operands.
pub struct Program {
    pub(crate) ops: Vec<Op>,
    pub stores: Vec<Store>,
    /// The slot of the ids by which a refused store names its element, in place of its number.
    pub ids: Option<usize>,
    pub(crate) outputs: Vec<Node>,
    pub(crate) plan: crate::cpu::Plan,
}

impl Graph {
    pub fn size(&self) -> usize {
        self.ops.len()
    }

    pub fn add(&mut self, op: Op) -> Node {
        *self.nodes.entry(op).or_insert_with(|| {
            self.ops.push(op);
            Node(self.ops.len() - 1)
        })
    }

    pub fn constant(&mut self, value: f64) -> Node {
        self.add(Op::Constant(value.to_bits()))
    }

    pub fn flag(&mut self, holds: bool) -> Node {
        self.constant(holds.into())
    }

    /// A node's value, if that is a constant.
    pub fn value(&self, node: Node) -> Option<f64> {
        if let Op::Constant(bits) = self.ops[node.0] { Some(f64::from_bits(bits)) } else { None }
    }

    pub fn unary(&mut self, function: Unary, a: Node) -> Node {
        match self.value(a) {
            Some(a) => self.constant(function.of(a)),
            None => self.add(Op::Unary(function, a)),
        }
    }

    pub fn binary(&mut self, function: Binary, a: Node, b: Node) -> Node {
        match (function, self.value(a), self.value(b)) {
            (_, Some(a), Some(b)) => self.constant(function.of(a, b)),
            (Binary::Multiply | Binary::And, _, Some(1.0)) | (Binary::Or, _, Some(0.0)) => a,
            (Binary::Multiply | Binary::And, Some(1.0), _) | (Binary::Or, Some(0.0), _) => b,
            (Binary::And, Some(0.0), _) | (Binary::Or, Some(1.0), _) => a,
            (Binary::And, _, Some(0.0)) | (Binary::Or, _, Some(1.0)) => b,
            (Binary::Power, _, Some(2.0)) => self.binary(Binary::Multiply, a, a),
            _ => self.add(Op::Binary(function, a, b)),
        }
    }

    /// The same with a constant on the right.
    pub fn with(&mut self, function: Binary, a: Node, b: f64) -> Node {
        let b = self.constant(b);
        self.binary(function, a, b)
    }

    pub fn select(&mut self, condition: Node, yes: Node, no: Node) -> Node {
        match self.value(condition) {
            Some(0.0) => no,
            None if yes != no => self.add(Op::Select(condition, yes, no)),
            _ => yes,
        }
    }

    pub fn program(&self, stores: &[Store], outputs: &[Node]) -> Program {
        let (mut stores, mut outputs) = (stores.to_vec(), outputs.to_vec());
        let mut roots: Vec<_> = stores
            .iter_mut()
            .flat_map(|store| [&mut store.value, &mut store.when])
            .chain(&mut outputs)
            .collect();
        let mut needed = vec![false; self.ops.len()];
        roots.iter().for_each(|root| needed[root.0] = true);
        for (node, mut op) in self.ops.iter().copied().enumerate().rev() {
            if needed[node] {
                op.operands().for_each(|operand| needed[operand.0] = true);
            }
        }
        let (mut ops, mut places) = (Vec::new(), vec![Node(0); self.ops.len()]);
        for (node, mut op) in self.ops.iter().copied().enumerate().filter(|&(node, _)| needed[node]) {
            op.operands().for_each(|operand| *operand = places[operand.0]);
            places[node] = Node(ops.len());
            ops.push(op);
        }
        roots.iter_mut().for_each(|root| **root = places[root.0]);
        let plan = crate::cpu::Plan::new(&ops, roots.iter().map(|root| **root));
        Program { ops, stores, ids: None, outputs, plan }
    }
}

impl Program {
    pub fn any(&self, test: impl Fn(Op) -> bool) -> bool {
        self.ops.iter().copied().any(test)
    }

    /// Whether it reads or writes a slot.
    pub fn uses(&self, slot: usize) -> bool {
        self.writes(slot)
            || self.ids == Some(slot)
            || self.any(|op| match op {
                Op::Load(own, _) | Op::Gather(own, _) | Op::Between(own, _) | Op::Other(own) => own == slot,
                Op::Weighted(a, b, _) | Op::Locate([a, b], ..) => a == slot || b == slot,
                _ => false,
            })
    }

    /// The same with each operation replaced.
    pub fn rewritten(&self, mut replace: impl FnMut(&mut Graph, Op) -> Node) -> Self {
        let (mut graph, mut nodes) = (Graph::default(), Vec::<Node>::new());
        for mut op in self.ops.iter().copied() {
            op.operands().for_each(|operand| *operand = nodes[operand.0]);
            nodes.push(replace(&mut graph, op));
        }
        let stores: Vec<_> = self
            .stores
            .iter()
            .map(|&own| Store { value: nodes[own.value.0], when: nodes[own.when.0], ..own })
            .collect();
        let outputs: Vec<_> = self.outputs.iter().map(|output| nodes[output.0]).collect();
        Self { ids: self.ids, ..graph.program(&stores, &outputs) }
    }

    pub fn writes(&self, slot: usize) -> bool {
        self.stores.iter().any(|store| store.slot == Some(slot))
    }

    pub(crate) fn always(&self, when: Node) -> bool {
        self.ops[when.0] == Op::Constant(1f64.to_bits())
    }
}
