#include "model/model.hpp"

#include "base/text.hpp"

namespace separatrix::model {

const Symbol* Model::find(std::string_view name) const {
  const auto found = symbols.find(lower_case(name));
  return found == symbols.end() ? nullptr : &found->second;
}

const Symbol& Model::setting(std::string_view asker, std::string_view name) const {
  const Symbol* symbol = find(name);
  if (symbol != nullptr && (symbol->role == Role::State || symbol->role == Role::Parameter)) return *symbol;
  if (const auto reported = find_name(aux, name); symbol != nullptr || reported) {
    const Location place = symbol != nullptr ? symbol->location : aux[*reported].location;
    refuse("{}: {} is not a parameter; to change it, declare it with 'par' ({}:{})", asker, quote(name),
           place.source->name, place.line);
  }
  std::vector<std::string> names;
  for (const auto* list : {&parameters, &states}) {
    for (const Definition& definition : *list) names.push_back(definition.name);
  }
  refuse("{}: {} has no parameter or state {}{}", asker, file(), quote(name), suggest(name, names));
}

std::optional<std::size_t> find_name(const std::vector<Definition>& definitions, std::string_view name) {
  const std::string wanted = lower_case(name);
  for (std::size_t i = 0; i < definitions.size(); ++i) {
    if (lower_case(definitions[i].name) == wanted) return i;
  }
  return std::nullopt;
}

}  // namespace separatrix::model
