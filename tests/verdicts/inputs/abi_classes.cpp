// Classes that are passed by address though they are small, and two that are not. Each function gives 21.
struct Copied { int a; Copied(const Copied &other) : a(other.a) {} };
struct Moved { int a; Moved(Moved &&other) : a(other.a) {} };
struct Pinned { int a; Pinned(const Pinned &) = delete; };
struct Destroyed { ~Destroyed() {} };
struct Heir : Destroyed { int a; };
struct Plain { int a; Plain(const Plain *other) : a(other->a) {} Plain(const Plain &) = default; };
struct Tag {};
struct Tags { Tag t[1]; float a; };
extern "C" {
int copied(Copied s, int n) { return s.a + 10 * n; }
int moved(Moved s, int n) { return s.a + 10 * n; }
int pinned(Pinned s, int n) { return s.a + 10 * n; }
int heir(Heir s, int n) { return s.a + 10 * n; }
int plain(Plain s, int n) { return s.a + 10 * n; }
int tags(Tags s, int n) { return s.a + 10 * n; }
}
