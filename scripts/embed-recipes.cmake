# Writes the recipes in FOLDER as a C table in OUTPUT.
file(GLOB paths "${FOLDER}/*.yaml")
set(arrays "")
set(rows "")
foreach(path IN LISTS paths)
  get_filename_component(name "${path}" NAME_WLE)
  string(MAKE_C_IDENTIFIER "recipe_${name}" symbol)
  file(READ "${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND arrays "static const unsigned char ${symbol}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${name}\", (const char *)${symbol}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"trainrun/recipe.h\"\n${arrays}"
                       "const struct builtin_recipe builtin_recipes[] = {\n${rows}    {0, 0},\n};\n")
