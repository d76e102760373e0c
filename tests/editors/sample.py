"""The project that both editors are tested on."""

FILES = {
    "count.h": """
        extern int total;
        /** Adds to the total. */
        void add(int amount);
        void reset(void);
    """,
    "count.c": """
        #include "count.h"
        int total;
        void add(int amount) {
            int before = total;
            total = before + amount;
        }
        void reset(void) { total = 0; }
    """,
    "app/main.c": """
        #include "../count.h"
        int puts(const char *);
        static void twice(void) { add(1); add(2); }
        int main(void) {
            twice();
            int *seen = /*é😀*/ &total; puts("$(zap) 100%");
            if (*seen) main();
            return total;
        }
        #if 0
        int old(void) { return total; }
        #endif
    """,
    "shapes.cpp": """
        struct Shape { virtual int area(); };
        struct Square : Shape { int area() override; };
    """,
}
SUMMARY = "total: 5 uses in 3 functions in 2 files"
NEW_USE = "int peek(void) { return total; }"
SUMMARY_WITH_NEW_USE = "total: 6 uses in 4 functions in 2 files"

HUGE = {"huge.c": "void hit(void);\nvoid all(void) {\n" + "hit();\n" * 50_000 + "}\n"}
HUGE_SUMMARY = "hit: 50,000 uses in 1 function in 1 file"
