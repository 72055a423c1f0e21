#include "results/hdf5.hpp"
#include "results/hdf5_objects.hpp"

namespace separatrix::results {
namespace {

constexpr hssize_t most_arguments = 100'000;
constexpr hssize_t largest_inputs = 2LL << 30;

std::vector<std::string> texts_in(hid_t owner, const char* name) {
  const hdf5::Object attribute(H5Aopen(owner, name, H5P_DEFAULT));
  const hssize_t count = hdf5::checked(H5Sget_simple_extent_npoints(hdf5::Object(H5Aget_space(attribute))));
  if (count < 1 || count > most_arguments) fail("{} has {} entries", name, count);
  std::vector<char*> pointers(static_cast<std::size_t>(count));
  hdf5::checked(H5Aread(attribute, hdf5::text_type(), pointers.data()));
  std::vector<std::string> texts;
  for (char* pointer : pointers) {
    texts.emplace_back(pointer == nullptr ? "" : pointer);
    H5free_memory(pointer);
  }
  return texts;
}

std::int64_t version_of(hid_t file) {
  const hdf5::Object attribute(H5Aopen(file, "format_version", H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(hdf5::Object(H5Aget_space(attribute))) != 1)
    fail("its version is not a number");
  std::int64_t version = 0;
  hdf5::checked(H5Aread(attribute, H5T_NATIVE_INT64, &version));
  return version;
}

Recipe recipe_in(hid_t file) {
  if (H5Aexists(file, "format") <= 0 || texts_in(file, "format")[0] != hdf5::format_name)
    fail("Separatrix did not write it");
  if (const std::int64_t version = version_of(file); version != hdf5::format_version)
    fail("it has format version {}, from a later Separatrix", version);
  Recipe recipe = {texts_in(file, "arguments"), {}};
  const hdf5::Object inputs(H5Gopen2(file, "inputs", H5P_DEFAULT));
  hssize_t room = largest_inputs;
  do {
    const hdf5::Object input(H5Dopen2(inputs, std::to_string(recipe.inputs.size()).c_str(), H5P_DEFAULT));
    const hssize_t size = hdf5::checked(H5Sget_simple_extent_npoints(hdf5::Object(H5Dget_space(input))));
    if ((room -= size) < 0) fail("its inputs are too large");
    std::string contents(static_cast<std::size_t>(size), '\0');
    hdf5::checked(H5Dread(input, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, contents.data()));
    recipe.inputs.emplace_back(texts_in(input, "name")[0], std::move(contents));
  } while (H5Lexists(inputs, std::to_string(recipe.inputs.size()).c_str(), H5P_DEFAULT) > 0);
  if (H5Aexists(file, "recipe_checksum") > 0 &&
      texts_in(file, "recipe_checksum")[0] != hdf5::checksum_of(recipe))
    fail("its arguments or inputs are damaged; if you changed them, delete the attribute recipe_checksum");
  return recipe;
}

}  // namespace

Recipe read_recipe(const std::string& path) {
  hdf5::start_library();
  try {
    return recipe_in(hdf5::Object(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)));
  } catch (const Error& problem) {
    refuse("cannot repeat the run in {}: {}", path, problem.what());
  }
}

}  // namespace separatrix::results
