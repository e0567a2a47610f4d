//! Starting a function or the whole program, and starting it again.

use std::ops::Range;
use std::sync::Arc;

use kscript_machine::{Address, CoreId, Input, Launch, Position, Register, Time};
use kscript_symbols::abi::{Part, Passing, Slot};
use kscript_symbols::{Kind, Signature, Type};
use kscript_text::suggestion;

use crate::context::register_numbered;
use crate::error::refuse;
use crate::{Data, Debugger, Error, Number, Result, Stop};

const A0: u8 = 10;

/// The arguments that go in vector registers, each with the first of those.
type Vectors = Vec<(u8, Arc<Vec<u8>>)>;

#[derive(Clone)]
pub struct Launched {
    /// `None` for the whole program.
    pub function: Option<String>,
    pub first_core: CoreId,
    pub core_count: u32,
    pub(crate) signature: Option<Signature>,
    /// Where the first core was told to put a result that is too large for registers.
    pub(crate) result_buffer: Option<u64>,
    /// When the budget runs out.
    pub(crate) deadline: Time,
    pub(crate) began: Position,
    /// Where it was first run from, after what the script did to it before.
    pub(crate) start: Option<Position>,
    /// Whether it has ever been run, restarted since or not.
    pub(crate) has_run: bool,
}

impl Launched {
    /// The program of a remote target.
    pub(crate) fn elsewhere(core_count: u32) -> Self {
        Self {
            function: None,
            first_core: CoreId(0),
            core_count,
            signature: None,
            result_buffer: None,
            deadline: Time::NEVER,
            began: Position::default(),
            start: None,
            has_run: true,
        }
    }

    pub fn time(&self) -> Time {
        self.began.time
    }

    /// For messages.
    pub(crate) fn name(&self) -> &str {
        self.function.as_deref().unwrap_or("the program")
    }
}

impl Debugger {
    /// Readies a function on every core, or on one group, stopped before its first instruction. A user with hooks
    /// goes through [`Self::start_up`] first.
    pub fn launch(&mut self, function: &str, arguments: &[Data], group: Option<&str>) -> Result<Stop> {
        self.check_not_running().and(self.machine("a launch"))?;
        let entry = Address(self.symbols.entry_of(function)?);
        let cores = group.map_or(Ok(self.device_cores()), |name| self.group(name))?;
        let mut launch = Launch { cores, entry, ..Launch::default() };
        let signature = self.symbols.signature(entry.0)?;
        let mut vectors = Vectors::new();
        let returns_by_reference = match &signature {
            Some(signature) => self.pass_typed(signature, arguments, &mut launch, &mut vectors)?,
            None => self.pass_untyped(function, arguments, &mut launch).map(|()| false)?,
        };
        if let Some(waiting) = self.launched().filter(|launched| !launched.has_run) {
            return refuse!("the launch of `{}` has not run yet: resume it before the next", waiting.name());
        }
        while let Some(call) = self.start_up()? {
            self.answer_hook(&call, Default::default())?;
        }
        launch.library = self.program.library;
        launch.parking_places = self.parking_places(entry);
        let stop = self.begin(Some(function), launch, signature.clone(), returns_by_reference)?;
        self.share_library()?;
        for core in self.machine("a launch")?.team() {
            vectors.iter().try_for_each(|(first, bytes)| self.target.set_vectors(core, *first, bytes.clone()))?;
        }
        signature.map(|signature| self.note_launch(&signature, arguments)).transpose()?;
        Ok(stop)
    }

    /// How many launches there have been up to the present position.
    #[inline]
    pub(crate) fn launch_count(&self) -> usize {
        let past = self.target.simulator().filter(|machine| machine.is_in_past());
        past.map_or(self.launches.len(), |machine| {
            self.launches.partition_point(|launch| launch.began <= machine.position())
        })
    }

    #[inline]
    pub fn launched(&self) -> Option<&Launched> {
        self.launches[..self.launch_count()].last()
    }

    pub(crate) fn launched_mut(&mut self) -> Option<&mut Launched> {
        let count = self.launch_count();
        self.launches[..count].last_mut()
    }

    fn group(&self, name: &str) -> Result<Range<u32>> {
        let names: Vec<_> = self.groups.iter().map(|group| &*group.name).collect();
        match self.groups.iter().find(|group| *group.name == *name) {
            Some(group) => Ok(group.cores.clone()),
            None => refuse!("no core has the type `{name}`, only `{}`{}", names.join("`, `"), suggestion(name, &names)),
        }
    }

    pub(crate) fn program_launch(&self) -> Option<Launch> {
        self.program.image.program_launch(self.device_cores().end, &self.program.arguments, &self.program.environment)
    }

    /// Starts at the entry point.
    pub(crate) fn launch_program(&mut self) -> Result<Stop> {
        // The runtime's own `main` only lets a kernel's C library start up.
        let is_kernel = self.symbols.symbol("main").is_some_and(|main| self.program.runtime.contains(&main.address));
        let launch = self.program_launch().filter(|_| !is_kernel).ok_or(Error::NoEntry)?;
        self.begin(None, launch, None, false)
    }

    fn begin(
        &mut self,
        function: Option<&str>,
        launch: Launch,
        signature: Option<Signature>,
        returns_by_reference: bool,
    ) -> Result<Stop> {
        let (first_core, core_count) = (CoreId(launch.cores.start), launch.cores.len() as u32);
        self.start_up = crate::start_up::StartUp::Over;
        self.drop_future()?;
        let machine = self.machine_mut("a launch")?;
        machine.apply(Input::Launch(launch.into()))?;
        let began = machine.position();
        let result_buffer =
            returns_by_reference.then(|| self.target.register(first_core, Register::X(A0))).transpose()?;
        self.checks.iter_mut().for_each(|checks| checks.begin_launch());
        let deadline = self.new_deadline();
        self.launches.push(Launched {
            function: function.map(str::to_owned),
            first_core,
            core_count,
            signature,
            result_buffer,
            deadline,
            began,
            start: None,
            has_run: false,
        });
        self.stop_at_start()
    }

    pub(crate) fn new_deadline(&self) -> Time {
        self.budget.map_or(Time::NEVER, |budget| self.time().after(budget))
    }

    pub(crate) fn renew_budget(&mut self) {
        let deadline = self.new_deadline();
        self.launched_mut().into_iter().for_each(|launched| launched.deadline = deadline);
    }

    /// Also says whether the result comes back by reference.
    fn pass_typed(
        &mut self,
        signature: &Signature,
        arguments: &[Data],
        launch: &mut Launch,
        vectors: &mut Vectors,
    ) -> Result<bool> {
        let count = signature.parameters.len();
        if arguments.len() != count {
            let declared = |(name, ty): &(_, std::rc::Rc<Type>)| {
                format!("{}{}{name}", ty.name, if ty.name.ends_with('*') { "" } else { " " })
            };
            return Err(Error::ArgumentCount {
                name: signature.name.to_string(),
                parameters: signature.parameters.iter().map(declared).collect::<Vec<_>>().join(", "),
                wanted: if count == 1 { "1 argument".to_owned() } else { format!("{count} arguments") },
                given: arguments.len(),
            });
        }
        let layout = self.launch_layout(signature)?;
        launch.stack.resize(layout.stack_size as usize, 0);
        if layout.result.by_reference {
            let bytes = self.symbols.encode(&signature.result, &Data::List(Vec::new()))?;
            self.place_argument(&signature.result, &bytes, &layout.result, launch, vectors)?;
        }
        for (index, ((name, ty), data)) in signature.parameters.iter().zip(arguments).enumerate() {
            let what = format!("argument {} of `{}`, `{name}`", index + 1, signature.name);
            let bytes = self.encode_argument(name, ty, data).map_err(|error| error.within(what))?;
            self.place_argument(ty, &bytes, &layout.arguments[index], launch, vectors)?;
        }
        Ok(layout.result.by_reference)
    }

    /// What a pointer is given in place of an address goes into global memory.
    fn encode_argument(&mut self, name: &str, ty: &Type, data: &Data) -> Result<Vec<u8>> {
        let Kind::Pointer { target, is_reference, .. } = &ty.kind else {
            return Ok(self.symbols.encode_at(ty, data, self.target.vlenb().unwrap_or(0))?);
        };
        // A list is many values, unless it can only be the members or elements of one.
        let is_many = |items: &[Data]| match target.kind {
            _ if *is_reference => false,
            Kind::Record { .. } | Kind::Array { .. } => matches!(items.first(), Some(Data::List(_) | Data::Record(_))),
            _ => true,
        };
        let pointee = match data {
            Data::Text(text) if target.fixed_size() == Some(1) => [text.as_bytes(), &[0]].concat(),
            Data::List(items) if is_many(items) => self.encode_all(target, items)?,
            Data::List(_) | Data::Record(_) => self.symbols.encode(target, data)?,
            Data::Number(_) | Data::Boolean(_) if *is_reference => self.symbols.encode(target, data)?,
            _ => return Ok(self.symbols.encode(ty, data)?),
        };
        let address = self.allocate(name, pointee.len() as u64, self.symbols.align_of(target)?.max(64))?;
        self.write_bytes(self.focus, address, Arc::new(pointee))?;
        Ok(self.symbols.encode(ty, &Data::Address(address.0))?)
    }

    pub(crate) fn encode_all(&self, ty: &Type, items: &[Data]) -> Result<Vec<u8>> {
        let encode = |(index, item)| {
            self.symbols.encode(ty, item).map_err(|error| Error::from(error).within(format!("element {index}")))
        };
        Ok(items.iter().enumerate().map(encode).collect::<Result<Vec<_>>>()?.concat())
    }

    fn place_argument(
        &self,
        ty: &Type,
        bytes: &[u8],
        passing: &Passing,
        launch: &mut Launch,
        vectors: &mut Vectors,
    ) -> Result<()> {
        for &Part { offset, size, slot } in &passing.parts {
            let own = bytes.iter().skip(offset as usize).take(size as usize);
            if let Slot::Register(number) = slot
                && let Some(Register::V(first)) = register_numbered(number)
            {
                vectors.push((first, Arc::new(own.copied().collect())));
                continue;
            }
            let mut value = [0; 8];
            if passing.by_reference {
                // Each core gets its own copy, since the callee may change it.
                let align = self.symbols.align_of(ty)?.max(16);
                launch.stack_align = launch.stack_align.max(align);
                launch.stack.resize(launch.stack.len().next_multiple_of(align as usize), 0);
                value = (launch.stack.len() as u64).to_le_bytes();
                launch.stack.extend_from_slice(bytes);
            } else {
                value.iter_mut().zip(own).for_each(|(to, from)| *to = *from);
            }
            let mut value = u64::from_le_bytes(value);
            let whole = ty.dtype().filter(|dtype| !dtype.is_float() && dtype.size() as u64 == size);
            value = whole.map_or(value, |dtype| self.symbols.widen(dtype, value));
            match slot {
                Slot::Stack(at) => {
                    let width = self.target.xlen().bytes();
                    launch.stack[at as usize..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
                    launch.pointer_words.extend(passing.by_reference.then_some(at as usize));
                }
                Slot::Register(number) => {
                    let register = register_numbered(number).unwrap_or(Register::X(0));
                    let boxing =
                        if matches!(register, Register::F(_)) { u64::MAX.unbounded_shl(8 * size as u32) } else { 0 };
                    launch.registers.push((register, value | boxing));
                    launch.pointer_registers.extend(passing.by_reference.then_some(register));
                }
            }
        }
        Ok(())
    }

    /// Without a signature, only integers and addresses can be placed.
    fn pass_untyped(&mut self, function: &str, arguments: &[Data], launch: &mut Launch) -> Result<()> {
        if self.takes_floats_in_place_of(launch.entry.0, arguments.len()) {
            return refuse!(
                "`{function}` takes a float, but has no debug information to say which argument that is: build it with -g"
            );
        }
        for (index, argument) in arguments.iter().enumerate() {
            let value = match argument {
                Data::Number(Number::Integer(value)) if index < 8 => *value as u64,
                Data::Address(address) if index < 8 => *address,
                _ => {
                    return refuse!(
                        "`{function}` has no debug information, so it can be given only integers and buffers, and at most 8: build it with -g"
                    );
                }
            };
            launch.registers.push((Register::X(A0 + index as u8), value));
        }
        Ok(())
    }
}
