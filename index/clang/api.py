"""The part of libclang's C interface that xrefd calls.

Pointers are declared as plain integers, because cffi makes an object for each typed pointer that crosses
into Python, and the callbacks run millions of times.
"""

import os
import re
from pathlib import Path
from typing import Any, TypeAlias

from cffi import FFI

from xrefd.index.errors import UserError
from xrefd.index.toolchain import BUILTIN_FOLDER, BUILTIN_PACKAGE, library_path, package_folder

Cursor: TypeAlias = Any
Type: TypeAlias = Any
Location: TypeAlias = Any

OLDEST_VERSION = 22

ffi = FFI()
ffi.cdef("""
typedef uintptr_t P;
typedef struct { const char *data; unsigned flags; } String;
typedef struct { int kind; int xdata; P node; P detail; P unit; } Cursor;
typedef struct { int kind; P node; P unit; } Type;
typedef struct { P sources; P options; unsigned raw; } Location;
typedef struct { P sources; P options; unsigned begin; unsigned end; } Range;
typedef struct { unsigned count; Range *ranges; } RangeList;
typedef struct { const char *name; const char *contents; unsigned long length; } UnsavedFile;
typedef struct { P stop; P unused[5]; P declaration; P reference; } IndexerCallbacks;
typedef void (*InclusionVisitor)(P, Location *, unsigned, P);

String clang_getClangVersion(void);
const char *clang_getCString(String);
void clang_disposeString(String);
P clang_createIndex(int, int);
void clang_toggleCrashRecovery(unsigned);
int clang_parseTranslationUnit2(P, const char *, const char **, int, UnsavedFile *, unsigned, unsigned, P *);
int clang_saveTranslationUnit(P, const char *, unsigned);
void clang_disposeTranslationUnit(P);
P clang_IndexAction_create(P);
int clang_indexTranslationUnit(P, P, IndexerCallbacks *, unsigned, unsigned, P);

unsigned clang_getNumDiagnostics(P);
P clang_getDiagnostic(P, unsigned);
int clang_getDiagnosticSeverity(P);
String clang_getDiagnosticSpelling(P);
Location clang_getDiagnosticLocation(P);

P clang_getFile(P, const char *);
String clang_getFileName(P);
const char *clang_getFileContents(P, P, size_t *);
unsigned clang_isFileMultipleIncludeGuarded(P, P);
P clang_getIncludedFile(Cursor);
void clang_getInclusions(P, InclusionVisitor, P);
RangeList *clang_getAllSkippedRanges(P);
void clang_disposeSourceRangeList(RangeList *);
Location clang_getLocationForOffset(P, P, unsigned);
void clang_getFileLocation(Location, P *, unsigned *, unsigned *, unsigned *);
void clang_getSpellingLocation(Location, P *, unsigned *, unsigned *, unsigned *);
int clang_Location_isInSystemHeader(Location);
unsigned clang_isBeforeInTranslationUnit(Location, Location);

Cursor clang_getTranslationUnitCursor(P);
Cursor clang_getCursor(P, Location);
unsigned clang_visitChildren(Cursor, void *, P);
Location clang_getCursorLocation(Cursor);
Range clang_getCursorExtent(Cursor);
String clang_getCursorSpelling(Cursor);
String clang_getCursorUSR(Cursor);
Cursor clang_getCursorReferenced(Cursor);
Cursor clang_getCursorDefinition(Cursor);
Cursor clang_getCanonicalCursor(Cursor);
Cursor clang_getCursorSemanticParent(Cursor);
Cursor clang_getCursorLexicalParent(Cursor);
Cursor clang_getSpecializedCursorTemplate(Cursor);
Cursor clang_Cursor_getVarDeclInitializer(Cursor);
int clang_getTemplateCursorKind(Cursor);
int clang_getCursorLinkage(Cursor);
int clang_getCursorBinaryOperatorKind(Cursor);
int clang_getCursorUnaryOperatorKind(Cursor);
unsigned clang_isCursorDefinition(Cursor);
unsigned clang_Cursor_isAnonymous(Cursor);
unsigned clang_Cursor_isAnonymousRecordDecl(Cursor);
unsigned clang_Cursor_isInlineNamespace(Cursor);
unsigned clang_Cursor_isBitField(Cursor);
unsigned clang_Cursor_hasAttrs(Cursor);
int clang_Cursor_getNumArguments(Cursor);
Cursor clang_Cursor_getArgument(Cursor, unsigned);
unsigned clang_CXXMethod_isVirtual(Cursor);
unsigned clang_CXXMethod_isConst(Cursor);
unsigned clang_CXXMethod_isDefaulted(Cursor);
unsigned clang_CXXConstructor_isDefaultConstructor(Cursor);
void clang_getOverriddenCursors(Cursor, Cursor **, unsigned *);
void clang_disposeOverriddenCursors(Cursor *);
unsigned clang_getNumOverloadedDecls(Cursor);
Cursor clang_getOverloadedDecl(Cursor, unsigned);
P clang_getCursorPrintingPolicy(Cursor);
void clang_PrintingPolicy_setProperty(P, int, unsigned);
void clang_PrintingPolicy_dispose(P);
String clang_getCursorPrettyPrinted(Cursor, P);

Type clang_getCursorType(Cursor);
Type clang_getCursorResultType(Cursor);
Type clang_getTypedefDeclUnderlyingType(Cursor);
Type clang_getCanonicalType(Type);
Type clang_getUnqualifiedType(Type);
Type clang_getPointeeType(Type);
Type clang_getArrayElementType(Type);
Type clang_getArgType(Type, unsigned);
int clang_getNumArgTypes(Type);
long long clang_getArraySize(Type);
unsigned clang_isConstQualifiedType(Type);
String clang_getTypeSpelling(Type);
Cursor clang_getTypeDeclaration(Type);
unsigned clang_Type_visitFields(Type, void *, P);
unsigned clang_visitCXXBaseClasses(Type, void *, P);
unsigned clang_visitCXXMethods(Type, void *, P);
""")


def _open_library() -> Any:
    try:
        return ffi.dlopen(library_path())
    except OSError as error:
        raise UserError(f"cannot load libclang: {error}") from error


lib = _open_library()


def text(string: Any) -> bytes:
    """The bytes of a libclang string, which is then freed."""
    pointer = lib.clang_getCString(string)
    value = ffi.string(pointer) if pointer else b""
    lib.clang_disposeString(string)
    return bytes(value)  # type: ignore[arg-type]


def builtin_headers() -> str:
    """The resource folder, with stddef.h and the intrinsics. Its version must match the library's."""
    found = re.search(rb"version (\d+)", text(lib.clang_getClangVersion()))
    major = int(found[1]) if found else 0
    if major < OLDEST_VERSION:
        raise UserError(f"XREFD_LIBCLANG names libclang {major}, but xrefd needs {OLDEST_VERSION} or later")
    folders = [Path(package_folder(BUILTIN_PACKAGE), BUILTIN_FOLDER)]
    if chosen := os.environ.get("XREFD_LIBCLANG"):
        folders += [Path(chosen).parent, Path(chosen).resolve().parent]
    for folder in folders:
        if (folder / f"clang/{major}/include").is_dir():
            return str((folder / f"clang/{major}").resolve())
    raise UserError(f"found no builtin headers (clang/{major}/include) for libclang {major}")
