library plugin;
{$mode objfpc}
uses SysUtils, second;

function Triple(Value: Integer): Integer; stdcall;
begin
  try
    raise EConvertError.Create('inside');
  except
    Result := 3 * Value;
  end;
  Flush(Output);
end;

exports Triple;

begin
  writeln('library body');
end.
