% set returned = result.generated if result else "void"
% set prototype
CLUDA_FUNCTION ${returned} ${name}(<%% for p in parameters %%>${p.before}${p.generated}${p.after} cluda_${loop.index}${"" if loop.last else ", "}<%% endfor %%>)
% endset
${prototype | trim};

#line 1 "generated"
CLUDA_FUNCTION ${result.user if result else "void"} ${name}_body(
% for p in parameters
    ${p.before}${p.user}${p.after} ${p.name}${"" if loop.last else ","}
% endfor
) {
    ${"return" if result else "do {"}
#line 1 "${part}"
${body}

    ;${"" if result else " } while (0);"}
}

#line 1 "generated"
${prototype | trim} {
% for p in parameters
%   set given, own = "cluda_" ~ loop.index, "cluda_own_" ~ loop.index
%   if p.user == p.generated
    ${p.before}${p.user}${p.after} ${own} = ${given};
%   else
    typedef char cluda_${p.name}_has_another_size_in_rust[sizeof(${p.user}) == sizeof(${p.generated}) ? 1 : -1];
%     if p.in_memory
    ${p.before}${p.user}* const ${own} = (${p.before}${p.user}*)${given};
%     elif p.is_value
    ${p.user} ${own};
    CLUDA_CONVERT(${p.user}, ${own}, ${p.generated}, ${given});
%     else
    ${p.user} ${own}[1];
    CLUDA_CONVERT(${p.user}, *${own}, ${p.generated}, *${given});
%     endif
%   endif
% endfor
    ${result.user ~ " const cluda_value = " if result else ""}${name}_body(<%% for p in parameters %%>cluda_own_${loop.index}${"" if loop.last else ", "}<%% endfor %%>);
% for p in parameters
%   if p.user != p.generated and p.is_writable and not p.in_memory
    CLUDA_CONVERT(${p.generated}, *cluda_${loop.index}, ${p.user}, *cluda_own_${loop.index});
%   endif
% endfor
% if result and result.user != result.generated
    typedef char cluda_the_result_has_another_size_in_rust[sizeof(${result.user}) == sizeof(${returned}) ? 1 : -1];
    ${returned} cluda_result;
    CLUDA_CONVERT(${returned}, cluda_result, ${result.user}, cluda_value);
    return cluda_result;
% elif result
    return cluda_value;
% endif
}
