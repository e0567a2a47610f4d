//! The toolchain's libraries, and the names by which their functions are known.

pub(super) const RUNTIME: &str = "kscript's runtime";
pub(super) const C_LIBRARY: &str = "the C library";
pub(super) const SUPPORT_LIBRARY: &str = "the compiler's support library";

pub(super) const SYSTEM_LIBRARY: &str = "the system's libraries";

/// The names (`DT_SONAME`) of the toolchain's shared objects, separated by spaces. Each has its version, since a
/// project may well call a library of its own `libutil.so`.
const SHARED_OBJECTS: [(&str, &str); 5] = [
    (C_LIBRARY, "libc.so libc.so.6 libm.so.6 libmvec.so.1 libpthread.so.0 libdl.so.2 librt.so.1 libresolv.so.2"),
    (FAMILIES[0].name, "libstdc++.so.6 libc++.so.1 libc++abi.so.1"),
    (FAMILIES[1].name, "libgomp.so.1 libomp.so libomp.so.5"),
    (FAMILIES[2].name, "libatomic.so.1"),
    (SUPPORT_LIBRARY, "libgcc_s.so.1 libunwind.so.1"),
];

/// Returns the library that a shared object with this name belongs to, if that is one of the toolchain's.
pub(super) fn of_shared_object(soname: &str) -> Option<&'static str> {
    SHARED_OBJECTS.iter().find(|(_, names)| names.split(' ').any(|name| name == soname)).map(|(library, _)| *library)
}

/// A library that is linked before the C library, and is known by its names. Each list is separated by spaces.
pub(super) struct Family {
    pub name: &'static str,
    /// A program that has the library has one of these functions. If the list is empty, any program may have it.
    pub anchors: &'static str,
    /// The prefixes of the names that are reserved for the library.
    pub reserved: &'static str,
    /// The prefixes of its other names, which a user's functions may have too.
    pub shared: &'static str,
}

pub(super) const FAMILIES: [Family; 4] = [
    Family {
        name: "the C++ library",
        anchors: "__cxa_throw __gxx_personality_v0 __cxa_guard_acquire",
        reserved: "_ZSt _ZNSt _ZNKSt _ZNSo _ZNSi _ZNSs _ZNSd _ZNKSs _ZN9__gnu_cxx _ZNK9__gnu_cxx _ZN10__cxxabiv1 \
            _ZNK10__cxxabiv1 _ZN14__gnu_internal _ZN11__gnu_debug _ZGTt __cxa_ __gxx_ __dynamic_cast __once_proxy \
            __gcclibcxx_ _txnal_",
        shared: "_Znw _Zna _Zdl _Zda",
    },
    Family {
        name: "the OpenMP library",
        anchors: "GOMP_parallel gomp_team_start",
        reserved: "gomp_ GOMP_ GOACC_ goacc_",
        shared: "omp_ acc_ splay_tree_ priority_tree_ priority_queue_",
    },
    Family { name: "the atomics library", anchors: "", reserved: "__atomic_", shared: "libat_ atomic_" },
    Family {
        name: SUPPORT_LIBRARY,
        anchors: "",
        reserved: "_Unwind_ __sync_ __register_frame __deregister_frame __frame_state_for __gcc_personality __riscv_save_ \
            __riscv_restore_",
        shared: "",
    },
];
