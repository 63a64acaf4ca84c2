# Run at build time: compiles BASE.metal to BASE.metallib, with the flags that BASE.json asks for.

file(READ "${BASE}.json" manifest)
string(JSON count LENGTH "${manifest}" compiler_flags)
set(flags "")
set(index 0)
while(index LESS count)
  string(JSON flag GET "${manifest}" compiler_flags ${index})
  list(APPEND flags "${flag}")
  math(EXPR index "${index} + 1")
endwhile()

execute_process(COMMAND "${XCRUN}" -sdk macosx metal ${flags} -c "${BASE}.metal" -o "${BASE}.air"
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${XCRUN}" -sdk macosx metallib "${BASE}.air" -o "${BASE}.metallib"
  COMMAND_ERROR_IS_FATAL ANY)
