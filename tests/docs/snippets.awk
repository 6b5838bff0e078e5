# Reads the examples and then the docs. A block of C++ that is a piece of an example, blanks aside, needs nothing more.
# The README and the course may hold only those. Any other block becomes a function in the file `out`.

function squeezed(words) {
  gsub(/[ \n]/, "", words)
  return words
}

FILENAME ~ /\.cpp$/ { examples = examples squeezed($0); next }
/^```cpp$/ { inside = 1; block = body = ""; start = FNR + 1; next }
!inside { next }
/^#include/ { includes = includes $0 "\n" }
!/^```$/ { block = block $0; body = body (/^#include/ ? "" : $0) "\n"; next }
{
  inside = 0
  if (index(examples, squeezed(block)) > 0) next
  if (FILENAME ~ /\/README\.md$|\/docs\/course\//) body = "#error this is in no example\n"
  functions = functions "inline void snippet" ++count "() {\n#line " start " \"" FILENAME "\"\n" body "}\n"
}
END { printf "%s#include \"context.hpp\"\n%s", includes, functions > out }
